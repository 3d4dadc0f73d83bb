"""What a benchmark is asked to do. Importing this is quick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pisr.benchmarks.arm.cores import CORES
from pisr.benchmarks.variants import VARIANTS
from pisr.runtime.catalog import InputKind
from pisr.runtime.command import MAX_SIDE
from pisr.runtime.errors import PisrError, suggestion

Device = Literal["cpu", "arm"]
Size = tuple[int, int]  # (width, height)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The fields are `bench`'s arguments, as lists, with their defaults filled in."""

    models: Sequence[str]
    checkpoint: str | None
    data: Sequence[Path]
    pairs: tuple[Path, Path] | None
    variants: Sequence[str]  # none: the usual ones
    protocol: InputKind
    degradations: Sequence[str]  # none: bicubic, or a folder's own low-resolution images
    frames: int
    device: Device
    cores: Sequence[str]
    sizes: Sequence[Size]
    threads: Sequence[int]
    runs: int
    fps: float | None
    limits: dict[str, float | None]  # by gate

    @property
    def scores(self) -> bool:
        """Whether quality is measured: --fps alone only times."""
        return self.fps is None or bool(self.data or self.pairs or self.checkpoint)

    def __post_init__(self) -> None:
        for kind, values, known in (
            ("device", [self.device], ("cpu", "arm")),
            ("protocol", [self.protocol], ("rgb", "luma")),
            ("variant", self.variants, VARIANTS),
            ("core", self.cores, CORES),
        ):
            for value in values:
                if value not in known:
                    raise PisrError(f"{value} is not a {kind}; {suggestion(str(value), known)}")
        for option, counts, least in (
            ("--runs", [self.runs], 1 if self.fps else 0),
            ("--frames", [self.frames], 1),
            ("--threads", self.threads, 1),
        ):
            if min(counts) < least:
                raise PisrError(f"{option} is {min(counts)}; give {least} or more")
        for size in self.sizes:
            if not all(1 <= side <= MAX_SIDE for side in size):
                raise PisrError(f"the size is {size}; give sides from 1 to {MAX_SIDE}")
        for gate, limit in self.limits.items():
            if limit is not None and not math.isfinite(limit):
                raise PisrError(f"{gate} is {limit}; give a finite number")
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise PisrError(f"--fps is {self.fps:g}; give a rate above 0, such as 30")
        if self.pairs and self.degradations and not self.data:
            raise PisrError(
                "--pairs are scored as they are given; drop --degradation, "
                f"or give the sharp images alone: --data {self.pairs[1]}"
            )
        self._check_device()

    def _check_device(self) -> None:
        if self.device == "cpu":
            if self.cores or self.limits["max_instructions"] is not None:
                raise PisrError("--cpu and --max-instructions are for emulation; use --device arm")
        elif self.fps or self.limits["max_latency_ms"] is not None or set(self.threads) != {1}:
            raise PisrError(
                "emulation counts one thread's instructions, not time; "
                "use --device cpu for --fps, --threads and --max-latency-ms"
            )
