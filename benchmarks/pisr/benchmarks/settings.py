"""What a benchmark is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from pisr.benchmarks.quality import PictureSet
from pisr.data import generated
from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind
from pisr.runtime.colour import luma


@dataclass(frozen=True, kw_only=True)
class Settings:
    sets: Sequence[PictureSet]
    protocol: InputKind = "rgb"
    degradation: str = "bicubic"
    sizes: Sequence[tuple[int, int]] = ((640, 360),)  # (width, height)
    threads: Sequence[int] = (1,)
    runs: int = 30

    def frames(self) -> list[Pixels]:
        """The frames to time."""
        chart = generated.chart() if self.protocol == "rgb" else luma(generated.chart())
        return [crop_or_pad(chart, height, width) for width, height in self.sizes]
