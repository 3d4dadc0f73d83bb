"""Batches of patches. Each is a function of the seed and the step alone, so runs resume exactly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pisr.data.pixels import with_channels
from pisr.data.sources import Source
from pisr.data.store import Pair
from pisr.runtime.arrays import Pixels

# Making a patch costs a good part of a step, so each batch returns in four orientations.
_CYCLE_STEPS, _TURNS = 128, 4


def as_tensor(images: Pixels | Tensor) -> Tensor:
    """(N, H, W) or (N, H, W, C) levels as (N, C, H, W) from 0 to 1."""
    levels = images if isinstance(images, Tensor) else torch.from_numpy(images.copy())
    return levels.reshape(*levels.shape[:3], -1).permute(0, 3, 1, 2) / 255


def _batch_number(step: int) -> int:
    cycle, place = divmod(step, _CYCLE_STEPS)
    return cycle // _TURNS * _CYCLE_STEPS + place


@dataclass(frozen=True)
class Batches(Dataset[tuple[Tensor, ...]]):
    """The given slots of every batch, as (low, high), both with the student's halo."""

    source: Source
    side: int  # of a low-resolution patch
    slots: range
    seed: int
    grey_share: float

    def pair(self, stream: int, number: int, slot: int) -> Pair:
        rng = np.random.default_rng([self.seed, stream, number, slot])
        pair = self.source.patch(self.side, rng)
        if pair.low.ndim == 3 and rng.random() < self.grey_share:  # what the luma file will see
            return Pair(*(with_channels(with_channels(half.copy(), 1), 3) for half in pair))
        return pair

    def __getitem__(self, key: tuple[int, int]) -> tuple[Tensor, ...]:
        halves = zip(*(self.pair(*key, slot) for slot in self.slots), strict=True)
        return tuple(torch.from_numpy(np.stack(half)) for half in halves)

    def for_steps(
        self, stream: int, steps: range, device: torch.device, workers: int = 0
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """`stream` tells one stage's batches from another's. `workers` make them ahead."""

        def first_uses() -> Iterator[tuple[int, int]]:
            held: dict[int, int] = {}
            for number in map(_batch_number, steps):
                if held.get(number % _CYCLE_STEPS) != number:
                    held[number % _CYCLE_STEPS] = number
                    yield stream, number

        loader = DataLoader(self, batch_size=None, sampler=first_uses(), num_workers=workers)
        made = iter(loader)
        kept: dict[int, tuple[int, list[Tensor]]] = {}
        for step in steps:
            number, place = _batch_number(step), step % _CYCLE_STEPS
            if place not in kept or kept[place][0] != number:
                kept[place] = number, [half.to(device, copy=True) for half in next(made)]
            turns = step // _CYCLE_STEPS % _TURNS
            low, high = (as_tensor(half.rot90(turns, (1, 2))) for half in kept[place][1])
            yield low, high
