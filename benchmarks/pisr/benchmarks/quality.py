"""Sets of pictures, and the two protocols that score an upscaler on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from pisr.benchmarks import metrics
from pisr.benchmarks.results import Score
from pisr.data import degradations, folders, generated
from pisr.data.resize import crop_to_multiple, to_pixels
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind


class Pair(NamedTuple):
    low: Pixels
    high: Pixels


@dataclass(frozen=True)
class PictureSet:
    name: str
    paths: Sequence[Path] = ()  # none: the generated chart

    def pairs(self, scale: int, protocol: InputKind, degradation: str) -> Iterator[Pair]:
        """RGB pictures for the rgb protocol, and studio-range planes for the luma one."""
        for picture in map(folders.read_image, self.paths) if self.paths else [generated.chart()]:
            high = crop_to_multiple(picture, scale)
            if protocol == "rgb" and high.ndim == 2:
                high = np.dstack([high] * 3)
            if protocol == "luma" and high.ndim == 3:
                high = to_pixels(metrics.studio_luma(high))
            high = np.ascontiguousarray(high)
            yield Pair(degradations.NAMED[degradation](high, scale), high)


def picture_sets(roots: Sequence[Path]) -> list[PictureSet]:
    named = [root.resolve() for root in roots]
    names = [(root.parent if root.name == "HR" else root).name for root in named]
    return [
        PictureSet(name if names.count(name) == 1 else str(root), folders.find_images(root))
        for name, root in zip(names, roots, strict=True)
    ] or [PictureSet("chart")]


def score(output: Pixels, high: Pixels, scale: int) -> Score:
    """One picture's score, on luma, less a border of `scale` pixels."""
    ours, truth = (picture[scale:-scale, scale:-scale] for picture in (output, high))
    a, b = (metrics.studio_luma(p) if p.ndim == 3 else p.astype(float) for p in (ours, truth))
    rgb_db = metrics.psnr_db(ours.astype(float), truth.astype(float)) if high.ndim == 3 else None
    return Score(metrics.psnr_db(a, b), metrics.ssim(a, b), rgb_db)


def largest_difference(a: Pixels, b: Pixels) -> int:
    return int(np.abs(a.astype(np.int16) - b).max())


def combined(scores: Iterable[Score]) -> Score:
    """A set's score: the mean of each figure, and the worst of each difference."""
    fields = [vars(each) for each in scores]
    columns = {
        name: [each[name] for each in fields] for name, v in fields[0].items() if v is not None
    }
    figures: dict[str, Any] = {
        n: max(v) if n.endswith("_levels") else fmean(v) for n, v in columns.items()
    }
    return Score(**figures)
