"""Time frames on this machine's own processor."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product

import cv2

from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.footprint import footprint
from pisr.benchmarks.images import frame_to_time
from pisr.benchmarks.layers import count_macs
from pisr.benchmarks.results import Cost, Row
from pisr.benchmarks.runner import Runner
from pisr.benchmarks.settings import Settings
from pisr.benchmarks.timing import in_turns
from pisr.runtime.arrays import Pixels
from pisr.runtime.progress import Progress, Update


@contextmanager
def limited_threads(torch_threads: int = 1) -> Iterator[None]:
    """Hold OpenCV to one thread and PyTorch to these, so that "one thread" is true."""
    with ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(torch_threads)
        yield


def _time_frame(
    rows: Mapping[Candidate, Row], frame: Pixels, threads: int, runs: int, progress: Progress
) -> None:
    calls: dict[tuple[Candidate, str], Callable[[], object]] = {}
    for done, (each, row) in enumerate(rows.items(), 1):
        if each.path is not None:
            runner = Runner(each.path, threads)
            fed = runner.prepare(frame)
            macs = count_macs(each.path, *runner.input_shape(fed))
            cost = Cost(fed.shape[1], len(fed), threads, runner.describe_backend(), macs)
            cost.load_ms, cost.peak_memory_mb = footprint(each.path, fed.shape, threads)
            calls[each, "model"] = runner.backend.invoke
            calls[each, "total"] = partial(runner.upscale, fed)
            row.costs.append(cost)
        elif each.backend and each.upscale is not None:
            calls[each, "total"] = partial(each.upscale, frame)
            used = 1 if each.backend == "Pillow" else threads
            row.costs.append(Cost(frame.shape[1], len(frame), used, each.backend))
        progress(Update("measuring memory", done, len(rows)))
    for (each, part), timing in in_turns(calls, runs, progress).items():
        cost = rows[each].costs[-1]
        if part == "model":
            cost.model_median_ms, cost.model_p95_ms = timing
        else:
            cost.median_ms, cost.p95_ms, cost.fps = *timing, 1000 / timing.median_ms


def time_rows(rows: Mapping[Candidate, Row], settings: Settings, progress: Progress) -> None:
    for size, threads in product(settings.sizes, settings.threads):
        with limited_threads(threads):
            frame = frame_to_time(size, settings.protocol)
            _time_frame(rows, frame, threads, settings.runs, progress)
