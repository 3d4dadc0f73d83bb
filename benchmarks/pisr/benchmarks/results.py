"""What a benchmark found. `--json` writes these fields under these names."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Score:
    psnr_db: float
    ssim: float
    rgb_psnr_db: float | None = None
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
    peer: bool = False
    file_bytes: int | None = None
    quality: dict[str, Score] = field(default_factory=dict)  # by set
    costs: list[Cost] = field(default_factory=list)


@dataclass
class Results:
    machine: dict[str, str]
    settings: dict[str, Any]
    rows: list[Row]
    failures: list[str] = field(default_factory=list)
