"""Turn users' folders into a source of training patches, and pairs to validate on."""

import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from pisr.data import folders
from pisr.data.cache import cached_pairs, make_pool
from pisr.data.pairs import PairFiles, find_pairs
from pisr.data.pixels import with_channels
from pisr.data.reading import read_images
from pisr.data.resize import crop_to_multiple
from pisr.data.settings import Data, Mix
from pisr.data.sources import DegradedImages, Source, StoredPairs
from pisr.data.store import ImageStore, Pair, PairStore
from pisr.data.teacher import OutsideTeacher
from pisr.media.formats import is_video
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress, no_progress

T = TypeVar("T")
_VALIDATION_IMAGES, _VALIDATION_SIDE = 32, 288


@dataclass(frozen=True)
class Dataset:
    source: Source
    validation: list[Pair]
    count: int  # of the images or pairs that are trained on
    fingerprint: int  # of the same
    held_out: bool  # whether the validation pairs are unseen in training


def _hold_out(items: Sequence[T]) -> tuple[list[T], list[T]]:
    """Items to train on, and about one in twenty to validate on."""
    every = max(20, len(items) // _VALIDATION_IMAGES + 1)
    if len(items) < 2:
        return list(items), []
    return [item for index, item in enumerate(items) if index % every], list(items[::every])


def _few(items: Sequence[T]) -> Sequence[T]:
    return items[:: len(items) // (_VALIDATION_IMAGES + 1) + 1]


def _centre(image: Pixels, side: int = _VALIDATION_SIDE) -> tuple[slice, slice]:
    top, left = (max(length - side, 0) // 2 for length in image.shape[:2])
    return slice(top, top + side), slice(left, left + side)


@dataclass(frozen=True)
class DatasetBuilder:
    """Reads every file once, into `folder`. `skipped` then says which were unusable, and why."""

    folder: Path
    scale: int
    channels: int
    data: Data
    mix: Mix
    seed: int
    progress: Progress = no_progress
    ignored: frozenset[Path] = frozenset()  # such as a run's own charts, if it lies among the data
    skipped: list[str] = field(default_factory=list)

    def from_sharp_images(
        self, roots: Sequence[Path], valid: Path | None, teacher: OutsideTeacher | None = None
    ) -> Dataset:
        """Degrade each patch as it is drawn or, with `data.pool`, that many pairs ahead."""
        images, held_out = self._read(roots, valid, self.channels)
        source = DegradedImages(images, self.scale, self.channels, self.data, self.mix, self.seed)
        rng, validation = np.random.default_rng(0), []
        draws = 3 if self.data.degradation == "mixed" else 1
        for image in (held_out or [self._first(images)]) * draws:
            high = np.ascontiguousarray(crop_to_multiple(image, self.scale))
            validation.append(Pair(source.degrade(high, rng)[0], high))
        fingerprint = _with_teacher(images.checksum, teacher)
        patches: Source = source
        if self.data.pool:
            patches = make_pool(self.folder / "pool", source, teacher, fingerprint, self.progress)
        return Dataset(patches, validation, len(images), fingerprint, bool(held_out))

    def from_teacher(
        self, roots: Sequence[Path], valid: Path | None, teacher: OutsideTeacher
    ) -> Dataset:
        """Pair each small image with the teacher's enlargement of it."""
        images, held_out = self._read(roots, valid, 3)
        fingerprint = _with_teacher(images.checksum, teacher)

        def taught(name: str, checksum: int, count: int, low: Callable[[int], Pixels]) -> PairStore:
            def pair(index: int) -> Pair:
                return self._converted(Pair(image := low(index), teacher(image)))

            key = [checksum, teacher.checksum, self.channels]
            return cached_pairs(self.folder / name, key, count, pair, self.progress)

        pairs = taught("teacher", images.checksum, len(images), images.rows)
        lows = held_out or [self._first(images)]
        checksum = zlib.crc32(b"".join(low.tobytes() for low in lows))
        scored = taught("validation", checksum, len(lows), lows.__getitem__)
        validation = [Pair(scored.low.rows(i), scored.high.rows(i)) for i in range(len(lows))]
        source = StoredPairs(pairs, self.scale)
        return Dataset(source, validation, len(images), fingerprint, bool(held_out))

    def from_pairs(self, files: PairFiles, valid: Path | None) -> Dataset:
        self.skipped.extend(files.unmatched)
        store = PairStore(self.folder / "images", key="")
        if valid is not None:
            if (found := folders.halves(valid)) is None:
                raise PisrError(f"{valid} holds no pairs; give it folders named low and high")
            other = find_pairs(*found, self.scale)
            self.skipped.extend(other.unmatched)
            held = {high.resolve() for _, high in other.paths}
            paths = [pair for pair in files.paths if pair[1].resolve() not in held]
            held_out = other.read(self.skipped, paths=_few(other.paths))
        else:
            # By sharp image, which may have several low-resolution partners.
            held = set(_hold_out(list(dict.fromkeys(high for _, high in files.paths)))[1])
            paths = [pair for pair in files.paths if pair[1] not in held]
            held_out = files.read(self.skipped, paths=[p for p in files.paths if p[1] in held])
        validation = [self._middle(self._converted(pair)) for pair in held_out]
        for pair in files.read(self.skipped, self.progress, paths):
            if not validation and len(paths) > 1:  # those that were held out are unusable
                validation.append(self._middle(self._converted(pair)))
            else:
                store.append(self._converted(pair))
        self._require_some(store.low, [files.paths[0][0].parent])
        fingerprint = zlib.crc32(b"%d" % store.low.checksum, store.high.checksum)
        scored = validation or [self._middle(Pair(store.low.rows(0), store.high.rows(0)))]
        source = StoredPairs(store, self.scale)
        return Dataset(source, scored, len(store), fingerprint, bool(validation))

    def clear_decoded_images(self) -> None:
        """They are quick to make again. A teacher's results and a pool are not, so they stay."""
        shutil.rmtree(self.folder / "images", ignore_errors=True)
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _converted(self, pair: Pair) -> Pair:
        return Pair(*(with_channels(np.ascontiguousarray(half), self.channels) for half in pair))

    def _middle(self, pair: Pair) -> Pair:
        area = _centre(pair.low)
        enlarged = tuple(slice(span.start * self.scale, span.stop * self.scale) for span in area)
        return Pair(pair.low[area].copy(), pair.high[enlarged].copy())

    @staticmethod
    def _first(images: ImageStore) -> Pixels:
        image = images.rows(0)
        return image[_centre(image)]

    def _require_some(self, images: ImageStore, roots: Iterable[Path]) -> None:
        if not images:
            raise PisrError(
                f"{', '.join(map(str, roots))}: no image can be trained on; add some"
                + "".join(f"\n  {reason}" for reason in self.skipped[:20])
            )

    def _read(
        self, roots: Sequence[Path], valid: Path | None, channels: int
    ) -> tuple[ImageStore, list[Pixels]]:
        """The images to train on, and the middles of those to validate on."""
        frames = self.data.video_frames
        training, validation = folders.split(roots, videos=frames > 0)
        training = [path for path in training if path.resolve() not in self.ignored]
        if valid is not None:
            validation = folders.find_images(valid, videos=frames > 0)
            held = {path.resolve() for path in validation}
            training = [path for path in training if path.resolve() not in held]
        elif not validation:
            training, validation = _hold_out(training)

        def decoded(paths: Sequence[Path], count: int, progress: Progress) -> Iterator[Pixels]:
            found = read_images(paths, count, self.skipped, progress)
            return (with_channels(image, channels) for image in found)

        images = ImageStore(self.folder / "images" / "images.bin")
        remaining = decoded(training, frames, self.progress)
        held_out = [
            image[_centre(image)].copy() for image in decoded(_few(validation), 4, no_progress)
        ]
        if not validation and len(training) == 1 and is_video(training[0]):
            # A lone video: its opening frames validate.
            opening = islice(remaining, frames // 15)
            held_out = [image[_centre(image)].copy() for image in opening]
        for image in remaining:
            images.append(image)
        self._require_some(images, roots)
        return images, held_out


def _with_teacher(checksum: int, teacher: OutsideTeacher | None) -> int:
    return checksum if teacher is None else zlib.crc32(b"%d" % teacher.checksum, checksum)
