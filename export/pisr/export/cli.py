"""pisr-export."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pisr.export.formats import FORMATS, Converter, Precision
from pisr.runtime import catalog
from pisr.runtime.command import frame_size, run_command
from pisr.runtime.progress import shown_progress

_TERMS = {
    True: "the weights are for research only",
    False: "the weights are not limited to research",
    None: "the source does not say whether its weights are for research only",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-export", description="Write a model for an interpreter or a GPU."
    )
    add = parser.add_argument
    add(
        "model",
        nargs="?",
        default=catalog.DEFAULT_MODEL,
        metavar="NAME_OR_CHECKPOINT",
        help="a bundled name, checkpoint or run folder, or an .onnx file for onnx2tf "
        "(default: %(default)s)",
    )
    add("--format", choices=FORMATS, required=True)
    add("-o", "--output", type=Path, metavar="PATH", help="default: the model's name, here")
    add("--force", action="store_true", help="replace a file that is not an earlier export")
    add("--precision", choices=get_args(Precision), help="default: int8 for tflite and web")
    add("--input", choices=get_args(catalog.InputKind), help="default: rgb, but luma for mpv")
    add("--size", type=frame_size, metavar="WxH", help="fix the input size, as LiteRT's GPU needs")
    add(
        "--strength",
        type=float,
        default=1.0,
        metavar="S",
        help="0 is plain interpolation, 1 the model (the default), and up to 2 sharper",
    )
    add(
        "--calibrate",
        type=Path,
        metavar="DIR",
        help="set int8 ranges from these images, in place of any int8 fine-tune",
    )
    add("--converter", choices=get_args(Converter), default="pisr", help="default: %(default)s")
    add("--fragment", action="store_true", help="for mpv on GLES and macOS: no compute shaders")
    return parser


def _export(arguments: argparse.Namespace) -> int:
    from pisr.export.exporter import export

    with shown_progress() as progress:
        result = export(**vars(arguments), progress=progress)
    line = f"{result.path}: {result.settings.precision}, {result.size_bytes / 1000:.0f} kB"
    if result.difference is not None:
        source = "PyTorch" if arguments.converter == "pisr" else "the source ONNX"
        line += f"; largest difference from {source}: {result.difference}/255"
    print(f"{line}; {_TERMS[result.info.research_only]}")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _export, argv)
