"""Pairs that are slow to make, and so are made once and kept in the run's folder."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pisr.data.pixels import is_flat, with_channels
from pisr.data.sources import FLAT_RETRIES, DegradedImages, StoredPairs
from pisr.data.store import Pair, PairStore
from pisr.data.teacher import OutsideTeacher
from pisr.runtime.progress import Progress, Update

_POOL_SIDE = 128  # of a pooled pair, in low-resolution pixels
_SAVE_SECONDS = 5


def cached_pairs(
    folder: Path, key: object, count: int, make: Callable[[int], Pair], progress: Progress
) -> PairStore:
    """`count` pairs, of which only those that an earlier run did not leave are made."""
    store, saved = PairStore(folder, json.dumps(key)), time.monotonic()
    while len(store) < count:
        store.append(make(len(store)))
        if len(store) == count or time.monotonic() - saved >= _SAVE_SECONDS:
            store.save()
            saved = time.monotonic()
        progress(Update(folder.name, len(store), count))
    return store


def make_pool(
    folder: Path,
    images: DegradedImages,
    teacher: OutsideTeacher | None,
    fingerprint: int,
    progress: Progress,
) -> StoredPairs:
    """Degrade `data.pool` large patches ahead, and blend any teacher's output into their targets.

    The pool is the same for every seed and network, so that runs can share one.
    """
    source, data = replace(images, seed=0), images.data

    def make(index: int) -> Pair:
        rng = np.random.default_rng([1, index])
        for _ in range(FLAT_RETRIES):
            if not is_flat(high := source.sharp_patch(_POOL_SIDE, rng)):
                break
        low, codec = source.degrade(high, rng)
        if teacher is not None and (not data.teacher_codecs or codec in data.teacher_codecs):
            taught, weight = with_channels(teacher(low), source.channels), data.teacher_weight
            high = np.asarray(cv2.addWeighted(taught, weight, high, 1 - weight, 0))
        return Pair(low, high)

    settings = data.model_dump(
        exclude={"patch_size", "high_patch_size", "batch_size", "grey_share"}
    )
    key = [fingerprint, source.scale, source.channels, settings, source.mix.model_dump()]
    return StoredPairs(cached_pairs(folder, key, data.pool, make, progress), source.scale)
