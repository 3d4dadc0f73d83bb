"""Sets of images to score on: the generated chart, sharp images to degrade, or given pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from pisr.benchmarks import metrics
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.results import Score
from pisr.benchmarks.settings import Size
from pisr.data import degradations, folders, generated
from pisr.data.pairs import PairFiles
from pisr.data.resize import crop_or_pad, crop_to_multiple, to_pixels
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind
from pisr.runtime.colour import luma


def frame_to_time(size: Size, protocol: InputKind) -> Pixels:
    chart = generated.chart()
    return crop_or_pad(chart if protocol == "rgb" else luma(chart), size[1], size[0])


def score(output: Pixels, high: Pixels, scale: int) -> Score:
    """One image's score, less a border of `scale` pixels."""
    ours, truth = (image[scale:-scale, scale:-scale] for image in (output, high))
    a, b = (metrics.studio_luma(p) if p.ndim == 3 else p.astype(float) for p in (ours, truth))
    rgb_db = metrics.psnr_db(metrics.squared_error(ours, truth)) if high.ndim == 3 else None
    return Score(metrics.psnr_db(metrics.squared_error(a, b)), metrics.ssim(a, b), rgb_db)


class ImageScorer:
    """Runs one candidate on a set's images, and averages their scores."""

    def __init__(self, candidate: Candidate) -> None:
        self._candidate, self._scores = candidate, list[Score]()

    def add(self, low: Pixels, high: Pixels) -> Pixels:
        """Returns the candidate's output."""
        assert self._candidate.upscale is not None
        output = self._candidate.upscale(low)
        self._scores.append(score(output, high, self._candidate.scale))
        return output

    def total(self) -> Score:
        columns = {
            name: fmean(getattr(each, name) for each in self._scores)
            for name, figure in vars(self._scores[0]).items()
            if figure is not None
        }
        return Score(**columns)  # type: ignore[arg-type]


def _for_protocol(image: Pixels, protocol: InputKind) -> Pixels:
    """RGB for the rgb protocol, and a studio-range plane for the luma one."""
    if protocol == "rgb" and image.ndim == 2:
        return np.dstack([image] * 3)
    if protocol == "luma" and image.ndim == 3:
        return to_pixels(metrics.studio_luma(image))
    return np.ascontiguousarray(image)


@dataclass(frozen=True)
class DegradedImages:
    name: str
    degradation: str
    paths: Sequence[Path]  # none: the generated chart
    protocol: InputKind = "rgb"
    scorer = ImageScorer

    def __len__(self) -> int:
        return len(self.paths) or 1

    def pairs(self, scale: int) -> Iterator[tuple[Pixels, Pixels]]:
        for image in map(folders.read_image, self.paths) if self.paths else [generated.chart()]:
            high = _for_protocol(crop_to_multiple(image, scale), self.protocol)
            yield degradations.named(self.degradation)(high, scale), high


@dataclass(frozen=True)
class GivenPairs:
    name: str
    files: dict[int, PairFiles]  # by scale; only the pairs that are usable
    protocol: InputKind = "rgb"
    degradation = "given"
    scorer = ImageScorer

    def __len__(self) -> int:
        return max(len(files.paths) for files in self.files.values())

    def pairs(self, scale: int) -> Iterator[tuple[Pixels, Pixels]]:
        for pair in self.files[scale].read([]):
            # Where one half alone is grey, both must take the same way to studio range.
            halves = (
                [_for_protocol(h, "rgb") for h in pair] if pair[0].ndim != pair[1].ndim else pair
            )
            low, high = (_for_protocol(half, self.protocol) for half in halves)
            yield low, high
