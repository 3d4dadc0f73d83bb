"""Batches of patches. Each is a function of the seed and the step alone, so runs resume exactly."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from pisr.data import degradations, generated
from pisr.data.dataset import Dataset
from pisr.data.resize import crop_to_multiple, to_pixels
from pisr.networks.students import extend
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma
from pisr.training.recipe import STAGES, Recipe, StageName

# Making a patch costs a good part of a step, so each batch returns in four orientations.
_CYCLE_STEPS, _TURNS = 128, 4
_GENERATED_PICTURES = 600


def as_tensor(planes: Pixels) -> Tensor:
    """(N, H, W) levels as (N, 1, H, W) from 0 to 1."""
    return torch.from_numpy(planes.copy())[:, None] / 255


class Batches:
    """This process's part of every batch, as (low, high), both with the student's context."""

    def __init__(
        self, dataset: Dataset, recipe: Recipe, margin: int, rank: int = 0, processes: int = 1
    ) -> None:
        self._dataset, self._recipe, self._margin = dataset, recipe, margin
        self._side = (recipe.data.patch_size + 2 * margin) * recipe.scale
        self._slots = range(rank, recipe.data.batch_size, processes)
        self._made = lru_cache(_CYCLE_STEPS)(self._make)
        self._generated = lru_cache(None)(self._generate)

    def _generate(self, index: int) -> Pixels:
        return luma(generated.picture(index, self._side + 64, self._recipe.seed))

    def _crop(self, rng: np.random.Generator) -> Pixels:
        data, side = self._recipe.data, self._side
        if rng.random() < data.generated_share:
            top, left = rng.integers(64, size=2)
            picture = self._generated(int(rng.integers(_GENERATED_PICTURES)))
            return picture[top : top + side, left : left + side]
        source = int(side * rng.uniform(1.15, 2)) if rng.random() < data.shrunken_share else side
        crop = self._dataset.crop(source, rng)
        return crop if source == side else degradations.RESIZERS["lanczos"](crop, side, side)

    def _degrade(self, high: Pixels, rng: np.random.Generator) -> Pixels:
        if self._recipe.data.degradation == "mixed":
            return degradations.mixed(high, self._recipe.scale, rng)
        return degradations.shrink(high, self._recipe.scale)

    def _pair(self, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        high = self._crop(rng)
        high = np.rot90(high.T if rng.random() < 0.5 else high, int(rng.integers(4)))
        if rng.random() < self._recipe.data.inverted_share:
            high = 255 - high
        if rng.random() < self._recipe.data.studio_share:
            high = to_pixels(16 + high * (219 / 255))
        high = np.ascontiguousarray(high)
        return self._degrade(high, rng), high

    def _make(self, stage: int, number: int) -> tuple[Pixels, Pixels]:
        seeds = ([self._recipe.seed, stage, number, slot] for slot in self._slots)
        lows, highs = zip(*(self._pair(np.random.default_rng(seed)) for seed in seeds), strict=True)
        return np.stack(lows), np.stack(highs)

    def at(self, stage: StageName, step: int) -> tuple[Tensor, Tensor]:
        cycle, place = divmod(step, _CYCLE_STEPS)
        block, turn = divmod(cycle, _TURNS)
        made = self._made(STAGES.index(stage), block * _CYCLE_STEPS + place)
        low, high = (as_tensor(np.rot90(planes, turn, (1, 2))) for planes in made)
        return low, high

    def validation(self) -> list[tuple[Tensor, Tensor]]:
        """Each validation picture, degraded the same way in every run."""
        scale, rng, pairs = self._recipe.scale, np.random.default_rng(0), []
        draws = 3 if self._recipe.data.degradation == "mixed" else 1
        for plane in self._dataset.validation * draws:
            high = np.ascontiguousarray(crop_to_multiple(plane, scale))
            low = extend(as_tensor(self._degrade(high, rng)[None]), self._margin)
            pairs.append((low, extend(as_tensor(high[None]), self._margin * scale)))
        return pairs
