"""pisr-bench."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from pisr.benchmarks.arm.cores import CORES, core_name
from pisr.benchmarks.gates import GATES
from pisr.benchmarks.variants import VARIANTS
from pisr.runtime.command import frame_size, positive, run_command
from pisr.runtime.progress import shown_progress

_MANY: dict[str, Any] = {"action": "extend", "nargs": "+"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-bench",
        description="Measure quality, parity with the float model, and the cost of a frame.",
        epilog="Options that take several values may also be repeated.",
        argument_default=argparse.SUPPRESS,  # the defaults are those of bench()
    )
    add = parser.add_argument_group("models").add_argument
    add(
        "--model",
        **_MANY,
        metavar="NAME_OR_FILE",
        help="bundled names, checkpoints, or anyone's .tflite and .onnx files (default: small-x2)",
    )
    add(
        "--variant",
        **_MANY,
        choices=VARIANTS,
        metavar="VARIANT",
        help=f"of {', '.join(VARIANTS)} (default: all; on ARM, the int8 ones)",
    )
    add("--checkpoint", metavar="NAME_OR_FILE", help="the float model to judge exported files by")

    add = parser.add_argument_group("quality").add_argument
    add(
        "--data",
        **_MANY,
        metavar="DIR_OR_CLIP",
        help="folders of images, or video files (default: a generated chart)",
    )
    add("--pairs", nargs=2, metavar=("LOW", "HIGH"), help="two folders, matched by file name")
    add(
        "--degradation",
        **_MANY,
        metavar="NAME",
        help="how the input is made: bicubic (the default), area, aliased, lanczos or bilinear; "
        "a quality, as in jpeg30 or webp50; or a CRF, as in h264-26, hevc-28 or vp9-45",
    )
    add(
        "--protocol",
        choices=("rgb", "luma"),
        help="RGB in and out, or the luma plane (default: rgb; for clips and --fps, luma)",
    )
    add("--frames", type=positive, metavar="N", help="of each clip (default: 100)")

    add = parser.add_argument_group("cost").add_argument
    add("--device", choices=("cpu", "arm"), help="this machine (the default), or emulated ARM")
    add("--cpu", **_MANY, type=core_name, choices=CORES, help="cores to emulate (default: all)")
    add(
        "--size",
        **_MANY,
        type=frame_size,
        metavar="WxH",
        help="input frames to time (default: 640x360; on ARM, 320x180)",
    )
    add(
        "--threads",
        **_MANY,
        type=positive,
        metavar="N",
        help="thread counts to time (default: 1; with --fps, the cores, up to 4)",
    )
    add("--runs", type=int, metavar="N", help="timed frames; 0 measures only quality (default: 30)")
    add("--fps", type=float, metavar="N", help="name the best bundled models that hold this rate")

    add = parser.add_argument_group("gates").add_argument
    add(
        "--max-psnr-loss",
        type=float,
        metavar="DB",
        help=f"fail over this loss against float (default: {GATES['max_psnr_loss'].default:g})",
    )
    add(
        "--min-gain",
        type=float,
        metavar="DB",
        help=f"fail under this gain over bicubic (default: {GATES['min_gain'].default:g})",
    )
    add("--max-latency-ms", type=float, metavar="MS", help="fail over this median, end to end")
    add("--max-instructions", type=float, metavar="N", help="fail over this count, such as 1.2e8")

    add = parser.add_argument_group("files").add_argument
    add("--json", metavar="FILE", help="write every figure")
    add("--report", metavar="FILE.html", help="write one self-contained page")
    add("--chart", metavar="FILE.png", help="write the chart of quality against cost")
    return parser


def _bench(arguments: argparse.Namespace) -> int:
    from pisr.benchmarks import bench
    from pisr.benchmarks.table import printable, summary

    def notify(message: str) -> None:
        print(f"pisr-bench: {printable(message)}", file=sys.stderr)

    with shown_progress() as progress:
        results = bench(**vars(arguments), progress=progress, notify=notify)
    print(summary(results))
    for gate, message in results.failures:
        notify(f"{message} (--{gate.replace('_', '-')})")
    return 1 if results.failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _bench, argv)
