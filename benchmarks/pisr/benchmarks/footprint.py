"""A file's load time and peak memory, measured in a process of its own."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from pisr.benchmarks.runner import probe_scale
from pisr.runtime.backends import open_backend
from pisr.runtime.engine import Engine
from pisr.runtime.metadata import has_metadata, read_model
from pisr.runtime.upscaler import Upscaler


def peak_memory_mb() -> float | None:
    """The most that this process has held, on Linux."""
    if sys.platform != "linux":
        return None
    # getrusage would count the memory of the parent that this process was forked from.
    lines = Path("/proc/self/status").read_text(errors="replace").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) * 1.024e-3


def footprint(path: Path, shape: tuple[int, ...], threads: int) -> tuple[float, float | None]:
    """(load_ms, peak_memory_mb): with the backend's import, and of the whole process."""
    command = [sys.executable, "-m", __name__, str(path), json.dumps(shape), str(threads)]
    load_ms, peak_mb = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return load_ms, peak_mb


def _measure(path: Path, shape: list[int], threads: int) -> None:
    frame, start = np.full(shape, 128, np.uint8), time.perf_counter()
    content = read_model(path)
    model = (
        Upscaler(path, threads) if has_metadata(content) else open_backend(content, path, threads)
    )
    load_ms = (time.perf_counter() - start) * 1000
    if isinstance(model, Upscaler):
        model(frame)
    else:
        scale = probe_scale(model, path)
        model.fixed_size = None  # the caller has found that it takes this size
        Engine.untiled(model, scale)(frame)
    print(json.dumps([load_ms, peak_memory_mb()]))


if __name__ == "__main__":
    _measure(Path(sys.argv[1]), json.loads(sys.argv[2]), int(sys.argv[3]))
