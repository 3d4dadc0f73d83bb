"""Where patches come from: sharp images that are degraded as they are drawn, or stored pairs."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from pisr.data import degradations, generated
from pisr.data.codecs import Codec
from pisr.data.pixels import is_flat, with_channels
from pisr.data.resize import crop_or_pad, to_pixels
from pisr.data.settings import Data, Mix
from pisr.data.store import ImageStore, Pair, PairStore
from pisr.runtime.arrays import Pixels

_GENERATED_IMAGES, _GENERATED_SLACK = 600, 64
FLAT_RETRIES = 8  # draws that may be spent on finding a patch that is not flat


class Source(Protocol):
    def patch(self, side: int, rng: np.random.Generator) -> Pair:
        """A random square pair, `side` low-resolution pixels wide."""


def _oriented(images: list[Pixels], rng: np.random.Generator) -> list[Pixels]:
    transposed, turns = rng.random() < 0.5, int(rng.integers(4))
    return [np.rot90(image.swapaxes(0, 1) if transposed else image, turns) for image in images]


@lru_cache(_GENERATED_IMAGES)
def _generated(index: int, side: int, seed: int, channels: int) -> Pixels:
    return with_channels(generated.image(index, side, seed, for_colour=channels == 3), channels)


@dataclass(frozen=True)
class DegradedImages:
    """Unfinished runs depend on the order of the random draws here, and in `degradations.mixed`."""

    images: ImageStore
    scale: int
    channels: int
    data: Data
    mix: Mix
    seed: int

    def _crop(self, side: int, rng: np.random.Generator) -> Pixels:
        if rng.random() < self.data.generated_share:
            top, left = rng.integers(_GENERATED_SLACK, size=2)
            index = int(rng.integers(_GENERATED_IMAGES))
            image = _generated(index, side + _GENERATED_SLACK, self.seed, self.channels)
            return image[top : top + side, left : left + side]
        shrunken = rng.random() < self.data.shrunken_share
        source = int(side * rng.uniform(1.15, 2)) if shrunken else side
        index, top, left, rows, _ = self.images.random_area(source, rng)
        crop = crop_or_pad(self.images.rows(index, top, rows)[:, left:], source, source)
        return degradations.RESIZERS["lanczos"](crop, side, side) if shrunken else crop

    def sharp_patch(self, side: int, rng: np.random.Generator) -> Pixels:
        (high,) = _oriented([self._crop(side * self.scale, rng)], rng)
        if rng.random() < self.data.inverted_share:
            high = 255 - high
        if rng.random() < self.data.studio_share:
            high = to_pixels(16 + high * (219 / 255))
        high = np.ascontiguousarray(high)
        if self.channels == 3 and rng.random() < self.data.duotone_share:
            return generated.duotone(high, rng)
        return high

    def degrade(self, high: Pixels, rng: np.random.Generator) -> tuple[Pixels, Codec | None]:
        if self.data.degradation == "mixed":
            return degradations.mixed(high, self.scale, self.mix, rng)
        return degradations.shrink(high, self.scale), None

    def patch(self, side: int, rng: np.random.Generator) -> Pair:
        high = self.sharp_patch(side, rng)
        return Pair(self.degrade(high, rng)[0], high)


@dataclass(frozen=True)
class StoredPairs:
    pairs: PairStore
    scale: int

    def patch(self, side: int, rng: np.random.Generator) -> Pair:
        for _ in range(FLAT_RETRIES):
            index, top, left, rows, columns = self.pairs.low.random_area(side, rng)
            low = self.pairs.low.rows(index, top, rows)[:, left : left + columns]
            if not is_flat(low):
                break
        scale = self.scale
        high = self.pairs.high.rows(index, top * scale, rows * scale)[:, left * scale :]
        patches = [crop_or_pad(low, side, side), crop_or_pad(high, side * scale, side * scale)]
        return Pair(*_oriented(patches, rng))
