"""pisr-bench."""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pisr.benchmarks.arm.cores import CORES, core_name
from pisr.benchmarks.variants import VARIANTS
from pisr.runtime import catalog
from pisr.runtime.atomic import write_atomically
from pisr.runtime.command import frame_size, positive, run_command
from pisr.runtime.errors import PisrError, needs_extra

DEFAULT_LOSS_DB = 0.10
CHART_LOSS_DB = 0.20  # its hard edges and flat panels cost int8 more than photos do
DEGRADATIONS = ("bicubic", "area", "aliased", "jpeg90", "jpeg60", "h264")


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-bench",
        description="Measure quality, parity with the float model, and the cost of a frame.",
        epilog="Options that take several values may also be repeated.",
    )
    add = parser.add_argument
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    add(
        "--device",
        choices=("cpu", "arm"),
        default="cpu",
        help="this machine, or emulated ARM cores",
    )
    add(
        "--model",
        **many,
        metavar="NAME_OR_FILE",
        help="bundled names, checkpoints, or anyone's .tflite and .onnx files (default: small-x2)",
    )
    add(
        "--data",
        **many,
        type=Path,
        metavar="DIR",
        help="folders of pictures (default: a generated chart)",
    )
    add(
        "--variant",
        **many,
        choices=VARIANTS,
        metavar="VARIANT",
        help=f"of {', '.join(VARIANTS)} (default: all; on ARM, the int8 ones)",
    )
    add(
        "--protocol",
        choices=("rgb", "luma"),
        default="rgb",
        help="RGB in and out, or the papers' luma plane",
    )
    add(
        "--degradation", choices=DEGRADATIONS, default="bicubic", help="how pictures are made small"
    )
    add(
        "--size",
        **many,
        type=frame_size,
        metavar="WxH",
        help="frames to time (default: 640x360; on ARM, 320x180)",
    )
    add("--threads", **many, type=positive, metavar="N", help="thread counts to time (default: 1)")
    add(
        "--runs",
        type=int,
        default=30,
        metavar="N",
        help="timed frames; 0 measures only quality (default: 30)",
    )
    add("--cpu", **many, type=core_name, choices=CORES, help="cores to emulate (default: all)")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--report", type=Path, metavar="FILE.html", help="write one self-contained page")
    add("--chart", type=Path, metavar="FILE.png", help="write the chart of quality against cost")
    add(
        "--max-psnr-loss",
        type=number,
        metavar="DB",
        help=f"fail past this loss against float (default: {DEFAULT_LOSS_DB}; "
        f"on the chart, {CHART_LOSS_DB})",
    )
    add("--max-latency-ms", type=number, metavar="MS", help="fail past this median, end to end")
    add(
        "--max-instructions",
        type=number,
        metavar="N",
        help="fail past this count, end to end, such as 1.2e8",
    )
    return parser


def _check(arguments: argparse.Namespace) -> None:
    if arguments.device == "cpu" and (arguments.cpu or arguments.max_instructions is not None):
        raise PisrError("--cpu and --max-instructions are for emulation; use --device arm")
    if arguments.device == "arm" and (
        arguments.max_latency_ms is not None or set(arguments.threads) - {1}
    ):
        raise PisrError(
            "emulation counts one thread's instructions, not time; "
            "use --device cpu for --threads and --max-latency-ms"
        )
    if arguments.runs < 0:
        raise PisrError(f"--runs is {arguments.runs}; give 0 or more")
    for path, ending in (
        (arguments.json, ".json"),
        (arguments.report, ".html"),
        (arguments.chart, ".png"),
    ):
        if path is not None and (path.is_dir() or path.suffix.lower() != ending):
            raise PisrError(f"{path} is not a name for this output; end it in {ending}")


def _benchmark(arguments: argparse.Namespace, folder: Path) -> int:
    _check(arguments)
    if arguments.report or arguments.chart:
        with needs_extra("report", "--report or --chart"):
            from pisr.benchmarks.chart import draw_chart
            from pisr.benchmarks.report import render_report
    from pisr.benchmarks import gates
    from pisr.benchmarks.arm.benchmark import benchmark_arm
    from pisr.benchmarks.arm.emulator import Emulator
    from pisr.benchmarks.candidates import baselines, candidates
    from pisr.benchmarks.cpu import benchmark_cpu
    from pisr.benchmarks.machine import describe_machine
    from pisr.benchmarks.quality import picture_sets
    from pisr.benchmarks.results import Results
    from pisr.benchmarks.settings import Settings
    from pisr.benchmarks.table import printable, text_table

    arm, machine = arguments.device == "arm", describe_machine()
    settings = Settings(
        sets=picture_sets(arguments.data),
        protocol=arguments.protocol,
        degradation=arguments.degradation,
        sizes=arguments.size or [(320, 180) if arm else (640, 360)],
        threads=arguments.threads or [1],
        runs=arguments.runs,
    )
    usual = [name for name, variant in VARIANTS.items() if not arm or variant.precision == "int8"]
    entries = [
        each
        for index, model in enumerate(dict.fromkeys(arguments.model or [catalog.DEFAULT_MODEL]))
        for each in candidates(
            model,
            arguments.variant or usual,
            bool(arguments.variant),
            settings.protocol,
            folder / str(index),
        )
    ]
    entries = [
        b for scale in sorted({each.scale for each in entries}) for b in baselines(scale)
    ] + entries
    if arm:
        emulator = Emulator(folder)
        machine["qemu"] = emulator.version
        rows = benchmark_arm(
            entries, settings, list(dict.fromkeys(arguments.cpu or CORES)), emulator, folder
        )
    else:
        rows = benchmark_cpu(entries, settings)

    sets = [pictures.name for pictures in settings.sets]
    asked = {
        f"--{k.replace('_', '-')}": v for k, v in vars(arguments).items() if k.startswith("max_")
    }
    failures = gates.failures(rows, asked, DEFAULT_LOSS_DB if arguments.data else CHART_LOSS_DB)
    results = Results(machine, vars(settings) | {"sets": sets}, rows, failures)
    print(f"{machine['processor']}; {settings.protocol} protocol; {settings.degradation} input")
    print(text_table(rows, sets))
    if arguments.json:
        write_atomically(arguments.json, json.dumps(asdict(results), indent=1).encode())
    if arguments.report:
        write_atomically(arguments.report, render_report(results, entries, settings))
    if arguments.chart:
        if (chart := draw_chart(rows, sets)) is None:
            raise PisrError(
                f"{arguments.chart} needs a model that is both scored and timed; drop --runs 0"
            )
        write_atomically(arguments.chart, chart)
    for failure in failures:
        print(f"pisr-bench: {printable(failure)}", file=sys.stderr)
    return 1 if failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    def job(arguments: argparse.Namespace) -> int:
        with tempfile.TemporaryDirectory(prefix="pisr-bench-") as folder:
            return _benchmark(arguments, Path(folder))

    return run_command(_parser(), job, argv)
