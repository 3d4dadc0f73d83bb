"""Timings of exporting, training and benchmarking."""

import time
from functools import partial
from pathlib import Path

from inputs import write_thumbnails
from report import command, heading, line, once_ms, peak_mb, timed

from pisr.benchmarks import bench
from pisr.export import export
from pisr.export.formats import FORMATS
from pisr.runtime.progress import Update
from pisr.training import train

_STEPS, _WARM_UP_STEPS = 120, 20  # too few for a batch to be used twice


def _batches_a_second(data: Path, out: Path, workers: int) -> float:
    """With compressed input made afresh, and a student so small that the batches set the pace."""
    times: dict[int, float] = {}

    def note(update: Update) -> None:
        if update.task == "polish":
            times[update.done] = time.perf_counter()

    settings = {
        "network": {"channels": 4, "kernels": [2, 2]},
        "optimizer": "adam",
        "data": {"pool": 0},
        "polish": {"steps": _STEPS + 1},
        "int8": {"steps": 0},
    }
    train(
        data, out, recipe="compressed", settings=settings, threads=1, workers=workers, progress=note
    )
    return (_STEPS - _WARM_UP_STEPS) / (times[_STEPS] - times[_WARM_UP_STEPS])


def time_tools(folder: Path) -> None:
    heading("Exporting, training and benchmarking; a command is a whole process")
    for name, spec in FORMATS.items():
        call = command("pisr-export", "--format", name, "-o", folder / f"model{spec.suffix}")
        line(f"pisr-export --format {name}", once_ms(call), target="5000 ms at most")
    fixed = "--format", "tflite", "--size", "3840x2160", "-o", folder / "4k.tflite"
    used_mb = peak_mb("pisr.export", *fixed)
    line("peak memory, pisr-export --size 3840x2160", used_mb, "MB", target="1500 at most")
    timed("export(), as int8 TFLite", partial(export, output=folder / "model.tflite"), runs=3)

    thumbnails, recipe = write_thumbnails(folder / "thumbnails", 1000), folder / "step.toml"
    recipe.write_text('base = "finetune"\npolish.steps = 1\nint8.steps = 0')
    step = command("pisr-train", "--data", thumbnails, "--recipe", recipe, "--out", folder / "run")
    line("pisr-train, one step on the thumbnails", once_ms(step))
    few = write_thumbnails(folder / "few", 40)
    rates = [_batches_a_second(few, folder / f"run-{count}", count) for count in range(3)]
    for count, rate in enumerate(rates):
        against = ("none", rates[0]) if count else None
        line(f"train(), fresh batches of 16, workers={count}", rate, "a second", against)

    line("pisr-bench --device cpu", once_ms(command("pisr-bench", "--device", "cpu")))
    fits = partial(bench, fps=30, size=(854, 480))
    line("bench(fps=30, size=(854, 480))", once_ms(fits))
    for program in ("pisr-upscale", "pisr-train", "pisr-export", "pisr-bench"):
        timed(f"{program} --help", command(program, "--help"), runs=3)
