"""pisr-train."""

import argparse
import ctypes
import os
import platform
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pisr import training
from pisr.runtime.command import positive, run_command
from pisr.runtime.progress import shown_progress


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-train",
        description="Train a student through every stage. Repeat the command to resume.",
    )
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="sharp images or videos to learn from; may be repeated",
    )
    source(
        "--pairs",
        type=Path,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="folders of small images and their sharp partners, matched by name",
    )
    add = parser.add_argument
    add(
        "--teacher",
        type=Path,
        metavar="FILE.onnx",
        help="a big model to imitate; --data is then small images, as the student will meet them",
    )
    add(
        "--out", type=Path, required=True, metavar="RUN", help="folder for the model and its charts"
    )
    add("--recipe", metavar="NAME_OR_TOML", help="default: 'default', or 'finetune' with --init")
    add("--scale", type=int, choices=(2, 3, 4), help="overrides the recipe's")
    add("--init", metavar="MODEL", help="start from a checkpoint, a run or a bundled model")
    add("--valid", type=Path, metavar="DIR", help="validation images (default: a few held out)")
    add("--seed", type=int, help="overrides the recipe's")
    add("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")
    add("--threads", type=positive, help="CPU threads (default: PyTorch's choice)")
    add(
        "--workers",
        type=int,
        choices=range(257),
        metavar="N",
        help="processes that make batches ahead (default: 0 on the CPU, and up to 8 for a GPU)",
    )
    return parser


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the kernel, which costs a sixth of it."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD
        mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD


def _summary(result: "training.TrainingResult", arguments: argparse.Namespace) -> str:
    against = " against the teacher" * bool(arguments.teacher and not result.recipe.data.pool)
    where = "validation" if result.held_out else "on a training image"
    gains = [f"{result.psnr_db - result.bicubic_db:+.2f} dB over bicubic"]
    if result.start_db is not None:
        gains.append(f"{result.psnr_db - result.start_db:+.2f} dB over {result.recipe.init}")
    step = shlex.join(["pisr-export", str(arguments.out), "--format", "tflite"])
    if result.psnr_db <= result.bicubic_db:
        step = f"train for more steps into a new folder; or to export it as it is: {step}"
    score = f"{where} {result.psnr_db:.3f} dB{against}"
    return f"{result.model_path}: {score}, {', '.join(gains)}. Next: {step}"


def _train(arguments: argparse.Namespace) -> int:
    _keep_freed_memory()
    with shown_progress() as progress:
        notify = partial(print, file=sys.stderr)
        result = training.train(**vars(arguments), progress=progress, notify=notify)
    if os.environ.get("RANK", "0") == "0":
        print(_summary(result, arguments))
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _train, argv)
