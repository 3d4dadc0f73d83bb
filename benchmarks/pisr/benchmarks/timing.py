"""Time several things in turns, so that a busy or throttled machine slows them all alike."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from pisr.runtime.progress import Progress, Update, no_progress

K = TypeVar("K")
_MIN_RUNS, _SECONDS_EACH = 5, 1.0


class Timing(NamedTuple):
    median_ms: float
    p95_ms: float


def in_turns(
    calls: Mapping[K, Callable[[], object]], runs: int, progress: Progress = no_progress
) -> dict[K, Timing]:
    """A slow call gets fewer runs. Each timed run follows an untimed one, as in a video."""
    seconds: dict[K, list[float]] = {key: [] for key in calls}
    for run in range(runs):
        for key, call in calls.items():
            if run < _MIN_RUNS or sum(seconds[key]) < _SECONDS_EACH:
                call()
                start = time.perf_counter()
                call()
                seconds[key].append(time.perf_counter() - start)
        progress(Update("timing", run + 1, runs))
    return {
        key: Timing(*(np.percentile(values, [50, 95]) * 1000).tolist())
        for key, values in seconds.items()
    }
