"""`bench`, which does pisr-bench's job."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pisr.benchmarks import gates
from pisr.benchmarks.arm.benchmark import emulated_rows
from pisr.benchmarks.arm.cores import core_name
from pisr.benchmarks.arm.emulator import Emulator
from pisr.benchmarks.candidates import load_candidates
from pisr.benchmarks.cpu import limited_threads, time_rows
from pisr.benchmarks.live import live_failures, live_models, time_live
from pisr.benchmarks.machine import describe_machine
from pisr.benchmarks.outputs import Outputs
from pisr.benchmarks.quality import score_rows
from pisr.benchmarks.results import Results
from pisr.benchmarks.sets import is_clip, load_sets
from pisr.benchmarks.settings import Device, Settings, Size
from pisr.data import degradations, folders
from pisr.data.pairs import find_pairs
from pisr.runtime import catalog
from pisr.runtime.catalog import InputKind, Model
from pisr.runtime.errors import PisrError
from pisr.runtime.pool import default_threads
from pisr.runtime.progress import Progress, no_progress

Location = str | os.PathLike[str]


def _listed(values: Any, convert: Callable[[Any], Any]) -> list[Any]:
    """One value or several, without repeats."""
    several = [values] if isinstance(values, str | int | os.PathLike) else values
    return list(dict.fromkeys(map(convert, several)))


def _degradation(text: str) -> str:
    """The name as `degradations.named` has it, which refuses an unknown one."""
    name = text.lower().replace("-crf", "-").replace("crf", "h264-").replace("--", "-")
    degradations.named(name)
    return name


def _default_models(settings: Settings) -> list[str]:
    if settings.fps:
        return live_models()
    with suppress(PisrError):  # faults in the data are reported when its sets are loaded
        roots = [] if settings.degradations else settings.data
        for halves in filter(None, [settings.pairs, *map(folders.halves, roots)]):
            return [catalog.member("small", find_pairs(*halves).scale)]
    return [catalog.DEFAULT_MODEL]


def bench(
    model: Model | Sequence[Model] = (),
    *,
    checkpoint: Model | None = None,
    data: Location | Sequence[Location] = (),
    pairs: tuple[Location, Location] | None = None,
    variant: str | Sequence[str] = (),
    protocol: InputKind | None = None,
    degradation: str | Sequence[str] = (),
    frames: int = 100,
    device: Device = "cpu",
    cpu: str | Sequence[str] = (),
    size: Size | Sequence[Size] = (),
    threads: int | Sequence[int] = (),
    runs: int = 30,
    fps: float | None = None,
    max_psnr_loss: float | None = None,
    min_gain: float | None = None,
    max_latency_ms: float | None = None,
    max_instructions: float | None = None,
    json: Location | None = None,
    report: Location | None = None,
    chart: Location | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], None] = lambda message: None,
) -> Results:
    """Score and time models, and judge them against limits.

    The arguments are pisr-bench's options, and a size is (width, height). A failed gate is listed
    in the result's `failures`, and bad input raises PisrError. `notify` is given each of the
    result's `notes` before the scoring starts.
    """
    roots = _listed(data, Path)
    is_video = fps is not None or (not pairs and roots and all(map(is_clip, roots)))
    sizes: Any = [size] if size and isinstance(size[0], int) else size
    settings = Settings(
        models=_listed(model, os.fspath),
        checkpoint=None if checkpoint is None else os.fspath(checkpoint),
        data=roots,
        pairs=None if pairs is None else (Path(pairs[0]), Path(pairs[1])),
        variants=_listed(variant, str),
        protocol=protocol or ("luma" if is_video else "rgb"),
        degradations=_listed(degradation, _degradation),
        frames=frames,
        device=device,
        cores=_listed(cpu, core_name),
        sizes=_listed(sizes, tuple) or [(320, 180) if device == "arm" else (640, 360)],
        threads=_listed(threads, int) or [default_threads() if fps and device == "cpu" else 1],
        runs=runs,
        fps=fps,
        limits={
            "max_psnr_loss": max_psnr_loss,
            "min_gain": min_gain,
            "max_latency_ms": max_latency_ms,
            "max_instructions": max_instructions,
        },
    )
    outputs = Outputs(*(None if path is None else Path(path) for path in (json, report, chart)))
    with outputs.claimed(settings), tempfile.TemporaryDirectory(prefix="pisr-bench-") as folder:
        settings = replace(settings, models=settings.models or _default_models(settings))
        return _run(settings, outputs, Path(folder), progress, notify)


def _run(
    settings: Settings,
    outputs: Outputs,
    folder: Path,
    progress: Progress,
    notify: Callable[[str], None],
) -> Results:
    results = Results({}, {}, [])

    def note(message: str) -> None:
        results.notes.append(message)
        notify(message)

    with ThreadPoolExecutor(1) as pool:
        machine = pool.submit(describe_machine)  # which sleeps for a second
        emulator = Emulator(folder, note) if settings.device == "arm" else None
        candidates = load_candidates(settings, folder, progress)
        scales = sorted({each.scale for each in candidates})
        sets = load_sets(settings, scales, progress, note) if settings.scores else []
        if emulator is None:
            rows = {each: each.new_row() for each in candidates}
        else:
            rows = emulated_rows(candidates, sets, settings, emulator, folder, progress)
        score_rows(rows, sets, progress)
        results.machine = machine.result() | ({"qemu": emulator.version} if emulator else {})

    if settings.fps is not None:
        with limited_threads():
            results.fits = time_live(rows, settings, progress)
        results.failures += live_failures(results.fits, settings.fps)
    elif settings.runs and emulator is None:
        time_rows(rows, settings, progress)
    results.rows = list(rows.values())
    results.failures += gates.failures(results.rows, settings.limits)
    results.settings = vars(settings) | {
        "sets": [each.name for each in sets],
        "degradation": ", ".join(dict.fromkeys(each.degradation for each in sets)),
    }
    outputs.write(results, candidates, sets)
    return results
