"""Which models hold a frame rate on this machine."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np

from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.images import frame_to_time
from pisr.benchmarks.layers import count_macs
from pisr.benchmarks.results import Cost, Failure, Fit, Row
from pisr.benchmarks.runner import Runner
from pisr.benchmarks.settings import Settings
from pisr.benchmarks.timing import in_turns
from pisr.runtime import catalog
from pisr.runtime.arrays import Pixels
from pisr.runtime.progress import Progress, Update


def _level(model: str) -> catalog.Level:
    return next((level for level in catalog.LEVELS if f"-{level}" in model), "light")


def live_models() -> list[str]:
    """The bundled models for real input, by scale, by level, and then from the smallest up."""
    names = (
        catalog.member(family, scale, level)
        for scale, level, family in product((2, 3, 4), catalog.LEVELS, catalog.FAMILIES)
    )
    return [name for name in dict.fromkeys(names) if catalog.is_bundled(name)]


def _as_an_app_calls(runner: Runner, frame: Pixels) -> Callable[[], object]:
    """On an RGB image, or on the I420 frame that has this luma, into an output that is reused."""
    if (upscaler := runner.upscaler) is None:
        return partial(runner.upscale, frame)
    if frame.ndim == 3:
        return partial(upscaler, frame, upscaler(frame))
    chroma = np.ascontiguousarray(frame[::2, ::2])
    planes = frame, chroma, chroma
    return partial(upscaler.frame, planes, upscaler.frame(planes))


def time_live(rows: Mapping[Candidate, Row], settings: Settings, progress: Progress) -> list[Fit]:
    """Time each file end to end, one at a time, since a small device cannot hold them all."""
    assert settings.fps is not None
    files = {each: each.path for each in rows if each.path is not None}
    fits = []
    for size, threads in product(settings.sizes, settings.threads):
        frame = frame_to_time(size, settings.protocol)
        groups = defaultdict[tuple[int, catalog.Level], list[tuple[int, float, str]]](list)
        for done, (each, path) in enumerate(files.items(), 1):
            runner = Runner(path, threads)
            fed = frame if runner.upscaler else runner.prepare(frame)
            timing = in_turns({each: _as_an_app_calls(runner, fed)}, settings.runs)[each]
            macs = count_macs(path, *runner.input_shape(fed))
            cost = Cost(fed.shape[1], len(fed), threads, runner.describe_backend(), macs)
            cost.median_ms, cost.p95_ms, cost.fps = *timing, 1000 / timing.median_ms
            rows[each].costs.append(cost)
            if fed.shape == frame.shape:
                kind = each.scale, _level(each.model)
                groups[kind].append((macs or 0, 1000 / timing.p95_ms, each.model))
            progress(Update("timing", done, len(files)))
        for kind, timed in groups.items():
            fast_enough = [entry for entry in timed if entry[1] >= settings.fps]
            _, fps, model = max(fast_enough, default=(0, max(entry[1] for entry in timed), None))
            fits.append(Fit(*size, threads, *kind, model, fps))
    return fits


def live_failures(fits: Sequence[Fit], fps: float) -> list[Failure]:
    """One for each size at which no model at all holds the rate."""
    rates = defaultdict[tuple[int, int], list[float]](list)
    for fit in fits:
        rates[fit.width, fit.height].append(fit.fps)
    return [
        Failure(
            "fps",
            f"no model holds {fps:g} frames a second at {width}x{height}, and the fastest holds "
            f"{max(found):.1f}; use smaller frames, more threads or a GPU shader",
        )
        for (width, height), found in rates.items()
        if max(found) < fps
    ]
