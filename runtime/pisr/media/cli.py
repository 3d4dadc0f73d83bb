"""pisr-upscale."""

import argparse
import gc
import re
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING

from pisr.media.options import CODECS, DEFAULT_MAX_MEGAPIXELS, PRESETS, Box, Options
from pisr.media.source import STANDARD_STREAM
from pisr.runtime import catalog
from pisr.runtime.atomic import is_pipe
from pisr.runtime.command import describe, positive, run_command
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Update, print_line, shown_progress

if TYPE_CHECKING:
    from pisr.media.batch import Batch


def _box(text: str) -> Box:
    match = re.fullmatch(r"\s*(\d*)\s*[xX\u00d7]\s*(\d*)\s*", text)
    if not match or not any(match.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; write 1920x1080, 1920x or x1080")
    return int(match[1]) if match[1] else None, int(match[2]) if match[2] else None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pisr-upscale", description="Upscale images and video.")
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="files, folders, patterns, or - for a pipe")
    add("-o", "--output", help="a file, a folder or - (default: beside the input, as NAME_x2)")
    add("--scale", type=float, help="such as 1.5 or 4 (default: the model's, or 2)")
    add("--size", type=_box, metavar="WxH", help="a box to fit: 1920x1080, 1920x or x1080")
    add(
        "--model",
        default="small",
        help="a family (tiny, large, or by default small), a full name or a file",
    )
    add("--strength", type=float, default=1.0, metavar="0-2", help="0 only interpolates")
    add("--list-models", action="store_true", help="list the bundled models")
    add("--force", action="store_true", help="replace existing outputs")
    add("--format", metavar="ENDING", help="for outputs that -o does not name, such as png or mkv")
    add("--strip", action="store_true", help="drop metadata, converting colours to sRGB")
    add("--compare", action="store_true", help="write bicubic and pisr side by side")
    add(
        "--quality", type=int, metavar="1-100", help="for JPEG, AVIF and WebP, which it makes lossy"
    )
    add(
        "--preset",
        choices=PRESETS,
        metavar="SPEED",
        help="ultrafast to veryslow; slower is smaller",
    )
    add("--codec", choices=CODECS, help="default: h264; hevc above 8 bits; vp9 in WebM")
    add("--crf", type=int, metavar="0-63", help="video quality; lower is better")
    add("--threads", type=positive, help="default: the number of cores, up to four")
    add(
        "--max-megapixels",
        type=positive,
        default=DEFAULT_MAX_MEGAPIXELS,
        metavar="N",
        help="refuse a larger output (default: %(default)s)",
    )
    return parser


def _run(batch: "Batch") -> int:
    """Print a line for each file, and return how many failed."""
    plan, written = batch.plan, 0
    for path in plan.passed_over:
        print(f"{path} is passed over, as the output of an earlier run", file=sys.stderr)
    for error in plan.unreadable:
        print(f"pisr-upscale: {describe(error)}", file=sys.stderr)
    total, failures = len(plan.places), len(plan.unreadable)
    # Ctrl-C must cancel the files that have not started.
    with shown_progress() as progress, closing(batch.outcomes(progress)) as outcomes:
        for done, (path, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                failures += 1
                print_line(f"pisr-upscale: {describe(outcome, path)}", sys.stderr)
            else:
                written += 1
                line = f"{outcome.path} ({'; '.join((outcome.model, *outcome.notes))})"
                piped = outcome.path == STANDARD_STREAM or is_pipe(outcome.path)
                print_line(line, sys.stderr if piped else sys.stdout)
            if total > 1:
                progress(Update("files", done, total))
    if written + failures > 1:
        print(f"{written} written, {failures} failed", file=sys.stderr if failures else sys.stdout)
    return failures


def _upscale(arguments: argparse.Namespace) -> int:
    if arguments.list_models:
        for name in catalog.bundled_names():
            print(f"{name:20}{catalog.purpose(name)}")
        return 0
    if not arguments.inputs:
        raise PisrError("no input; name an image, a video or a folder, or see --help")
    options = Options(**{field.name: getattr(arguments, field.name) for field in fields(Options)})

    gc.disable()  # searching what the imports made, now and at exit, is a tenth of a small job
    import cv2

    from pisr.media.batch import Batch

    cv2.setNumThreads(1)  # the tiles already share out the cores
    try:
        batch = Batch(arguments.inputs, arguments.output, options, patterns=True)
    finally:
        gc.freeze()
        gc.enable()
    return 1 if _run(batch) else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _upscale, argv)
