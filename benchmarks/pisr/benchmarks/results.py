"""What a benchmark found. `--json` writes these fields under these names."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pisr.runtime.catalog import Level


@dataclass
class Score:
    """Of one set. A figure is of luma unless it says RGB."""

    psnr_db: float
    ssim: float | None = None  # images only
    rgb_psnr_db: float | None = None
    vmaf_neg: float | None = None  # clips only
    flicker_levels: float | None = None  # clips only: how the error changes from frame to frame
    gain_db: float | None = None  # over the better of bicubic and Lanczos
    rgb_gain_db: float | None = None
    bicubic_gain_db: float | None = None
    loss_db: float | None = None  # against the float reference
    float_difference_levels: int | None = None  # the largest, at any pixel
    host_psnr_db: float | None = None  # under emulation only
    host_difference_levels: int | None = None


@dataclass
class Cost:
    """Of one frame. Times come from this machine, and instructions from emulation."""

    width: int
    height: int
    threads: int
    backend: str
    macs: int | None = None
    model_median_ms: float | None = None
    model_p95_ms: float | None = None
    median_ms: float | None = None  # end to end
    p95_ms: float | None = None
    fps: float | None = None
    load_ms: float | None = None
    peak_memory_mb: float | None = None
    model_instructions: int | None = None
    instructions: int | None = None  # end to end


@dataclass
class Row:
    model: str
    variant: str
    scale: int
    device: str  # "cpu", or an emulated core
    peer: bool = False  # a third-party model
    file_bytes: int | None = None
    quality: dict[str, Score] = field(default_factory=dict)  # by set
    costs: list[Cost] = field(default_factory=list)


@dataclass
class Fit:
    """The largest model of one scale and level that holds a frame rate."""

    width: int
    height: int
    threads: int
    scale: int
    level: Level  # of compression that it is for
    model: str | None  # None if all are too slow
    fps: float  # the rate that 95% of its frames reach; without a model, the best that any reached


class Failure(NamedTuple):
    gate: str  # the argument of `bench` that sets the limit
    message: str


@dataclass
class Results:
    machine: dict[str, str]
    settings: dict[str, Any]
    rows: list[Row]
    failures: list[Failure] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
