"""pisr-upscale."""

import argparse
import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields

from pisr.media import formats
from pisr.media.options import DEFAULT_MAX_MEGAPIXELS, ENCODERS, Options
from pisr.media.plan import plan
from pisr.runtime import catalog
from pisr.runtime.command import positive, run_command
from pisr.runtime.errors import PisrError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pisr-upscale", description="Upscale images and video.")
    add = parser.add_argument
    suffixes = [suffix[1:] for suffix in (*formats.WRITABLE, *formats.VIDEO_WRITABLE)]
    add("inputs", nargs="*", metavar="INPUT", help="files, folders or patterns")
    add("-o", "--output", help="a file, or a folder (default: beside the input, as NAME_x2)")
    add("--scale", type=int, choices=(2, 3, 4), help="default: the model's, or 2")
    add("--model", metavar="NAME_OR_FILE", help="default: the small model for the scale")
    add("--list-models", action="store_true", help="list the bundled models")
    add("--force", action="store_true", help="replace existing outputs")
    add("--format", choices=suffixes, metavar="ENDING", help="for outputs that -o does not name")
    add("--strip", action="store_true", help="drop metadata, converting colours to sRGB")
    add("--compare", action="store_true", help="write bicubic and pisr side by side")
    add(
        "--quality",
        type=int,
        choices=range(1, 101),
        metavar="1-100",
        help="for JPEG and AVIF (default: 95); makes WebP lossy",
    )
    add("--codec", choices=ENCODERS, help="default: h264; hevc above 8 bits; vp9 in WebM")
    add("--crf", type=int, choices=range(64), metavar="0-63", help="video quality; lower is better")
    add("--threads", type=positive, help="default: the number of cores, up to four")
    add(
        "--max-megapixels",
        type=positive,
        default=DEFAULT_MAX_MEGAPIXELS,
        metavar="N",
        help="refuse a larger output (default: %(default)s)",
    )
    return parser


@contextmanager
def _stderr_hushed() -> Iterator[None]:
    original, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(sink)


def _upscale(arguments: argparse.Namespace) -> int:
    if arguments.list_models:
        for name in catalog.bundled_names():
            print(f"{name:20}{catalog.purpose(name)}")
        return 0
    if not arguments.inputs:
        raise PisrError("no input; name an image, a video or a folder, or see --help")

    gc.disable()  # searching what the imports made, now and at exit, is a tenth of a small job
    import cv2

    from pisr.media.batch import upscale_files
    from pisr.runtime.upscaler import Upscaler

    gc.freeze()
    gc.enable()
    cv2.setNumThreads(1)  # the tiles already share out the cores
    model = arguments.model or f"small-x{arguments.scale or 2}"
    with _stderr_hushed():  # LiteRT announces its delegate, and has no switch for that
        upscaler = Upscaler(model, arguments.threads)
    if arguments.scale not in (None, upscaler.scale):
        raise PisrError(
            f"--scale {arguments.scale} contradicts {model}, which is x{upscaler.scale}; "
            "leave one out"
        )
    options = Options(**{field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments})
    tag = f"_x{upscaler.scale}" + "_compare" * options.compare
    pairs = plan(
        arguments.inputs, arguments.output, tag, arguments.format and f".{arguments.format}"
    )
    return 1 if upscale_files(upscaler, pairs, options) else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _upscale, argv)
