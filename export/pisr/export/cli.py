"""pisr-export."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pisr.runtime import catalog
from pisr.runtime.command import frame_size, run_command
from pisr.runtime.errors import PisrError, needs_extra


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-export",
        description="Write a model as TFLite or ONNX, after checking it on the real interpreter.",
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
    add("--format", choices=("tflite", "onnx"), required=True)
    add("-o", "--output", type=Path, metavar="FILE", help="default: NAME.FORMAT in this folder")
    add(
        "--precision",
        choices=("int8", "float16", "float32"),
        help="default: int8 for TFLite, float32 for ONNX",
    )
    add("--input", choices=("rgb", "luma"), default="rgb", help="default: %(default)s")
    add("--size", type=frame_size, metavar="WxH", help="fix the input size, as GPU delegates need")
    add(
        "--calibrate",
        type=Path,
        metavar="DIR",
        help="set int8 ranges from these pictures, in place of any int8 fine-tune",
    )
    add("--converter", choices=("pisr", "onnx2tf"), default="pisr", help="default: %(default)s")
    return parser


def _output_path(arguments: argparse.Namespace) -> Path:
    model = Path(arguments.model).resolve()
    # Options are part of the default name, so that one variant does not replace another.
    options = [
        arguments.precision,
        arguments.input != "rgb" and arguments.input,
        arguments.size and "{}x{}".format(*arguments.size),
        arguments.converter != "pisr" and arguments.converter,
    ]
    stem = model.parent.name if model.name == "model.safetensors" else model.stem
    name = "-".join(filter(None, [stem, *options])) + f".{arguments.format}"
    path: Path = arguments.output or Path(name)
    path = path / name if path.is_dir() else path
    if path.suffix.lower() != f".{arguments.format}":
        raise PisrError(
            f"{path} would hold {arguments.format}; end its name in .{arguments.format}"
        )
    if path.resolve() == model:
        raise PisrError(f"{path} is the input; give another --output")
    return path


def _export(arguments: argparse.Namespace) -> int:
    path = _output_path(arguments)
    precision: Any = arguments.precision or ("int8" if arguments.format == "tflite" else "float32")
    if arguments.calibrate and precision != "int8":
        raise PisrError(f"--calibrate does nothing for {precision}; add --precision int8")
    if arguments.converter == "onnx2tf":
        if arguments.format != "tflite":
            raise PisrError("onnx2tf writes only TFLite; use --format tflite")
        with needs_extra("onnx2tf", "--converter onnx2tf"):
            from pisr.export.onnx2tf_route import convert

        levels = convert(
            arguments.model, path, precision, arguments.input, arguments.size, arguments.calibrate
        )
        source = "the source ONNX"
    else:
        if arguments.model.lower().endswith(".onnx"):
            raise PisrError(f"{arguments.model} is not a checkpoint; add --converter onnx2tf")
        with needs_extra("export", "exporting"):
            from pisr.export.exporter import export
            from pisr.networks.checkpoint import Checkpoint

        checkpoint = Checkpoint.load(arguments.model)
        levels = export(
            checkpoint,
            path,
            arguments.format,
            precision,
            arguments.input,
            arguments.size,
            arguments.calibrate,
        )
        source = "PyTorch"
    kilobytes = path.stat().st_size / 1000
    print(
        f"{path}: {precision}, {kilobytes:.0f} kB; largest difference from {source}: {levels}/255"
    )
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _export, argv)
