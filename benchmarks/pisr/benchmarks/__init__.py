"""Measure image quality, parity and cost."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pisr.benchmarks.benchmark import bench

__all__ = ["bench"]


def __getattr__(name: str) -> object:
    # On first use, so that --help is quick, and the emulated ARM Python needs no image libraries.
    if name != "bench":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pisr.benchmarks.benchmark import bench

    return bench
