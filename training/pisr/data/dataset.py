"""Training pictures as luma planes in one temporary file, so that memory stays small."""

import tempfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pisr.data import folders
from pisr.data.resize import fitted
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma
from pisr.runtime.command import describe
from pisr.runtime.errors import PisrError

_READERS = 4
_VALIDATION_PICTURES, _VALIDATION_SIDE = 32, 288


def _read(path: Path) -> Pixels | str:
    try:
        return luma(folders.read_picture(path))
    except (PisrError, OSError) as error:
        return describe(error)


def _centre(plane: Pixels) -> Pixels:
    top, left = (max(side - _VALIDATION_SIDE, 0) // 2 for side in plane.shape)
    return plane[top : top + _VALIDATION_SIDE, left : left + _VALIDATION_SIDE].copy()


class Dataset:
    """Reads every picture once. `unusable` then says which could not be read, and why."""

    def __init__(self, roots: Sequence[Path], valid: Path | None, scratch: Path) -> None:
        training, validation = folders.split(roots)
        if valid is not None:
            validation = folders.find_pictures(valid)
            held_out = {path.resolve() for path in validation}
            training = [path for path in training if path.resolve() not in held_out]
        elif not validation and len(training) > 1:
            validation = training[:: max(20, len(training) // _VALIDATION_PICTURES + 1)]
            training = [path for path in training if path not in validation]

        self.unusable: list[str] = []
        self.fingerprint = 0
        self._places: list[tuple[int, int, int]] = []  # offset, height, width
        scratch.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        for plane in self._planes(training):
            self._places.append((self._file.tell(), len(plane), plane.shape[1]))
            try:
                self._file.write(plane.data)
                self._file.flush()
            except OSError as error:  # the file has no name of its own
                raise OSError(error.errno, error.strerror, str(scratch)) from error
            self.fingerprint = zlib.crc32(plane.data, self.fingerprint)
        if not self._places:
            raise PisrError(
                f"{', '.join(map(str, roots))}: no picture can be trained on; add some"
                + "".join(f"\n  {reason}" for reason in self.unusable[:20])
            )
        self._area_ends = np.cumsum([height * width for _, height, width in self._places])
        chosen = validation[:: len(validation) // (_VALIDATION_PICTURES + 1) + 1]
        self.validation = [_centre(plane) for plane in self._planes(chosen)]
        self.validation = self.validation or [self.crop(_VALIDATION_SIDE, np.random.default_rng(0))]

    def __len__(self) -> int:
        return len(self._places)

    def close(self) -> None:
        self._file.close()

    def _planes(self, paths: Sequence[Path]) -> Iterator[Pixels]:
        with ThreadPoolExecutor(_READERS) as pool:
            starts = range(0, len(paths), _READERS)  # a few at a time bounds the memory
            planes = (
                p for start in starts for p in pool.map(_read, paths[start : start + _READERS])
            )
            for plane in tqdm(planes, "reading", len(paths), leave=False, disable=None):
                if isinstance(plane, str):
                    self.unusable.append(plane)
                else:
                    yield np.ascontiguousarray(plane)

    def crop(self, side: int, rng: np.random.Generator) -> Pixels:
        """A random square; every pixel is as likely. A picture that is too small is mirrored."""
        index = np.searchsorted(self._area_ends, rng.integers(self._area_ends[-1]), "right")
        offset, height, width = self._places[index]
        rows, columns = min(side, height), min(side, width)
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        self._file.seek(offset + int(top) * width)
        band = np.frombuffer(self._file.read(rows * width), np.uint8).reshape(rows, width)
        return fitted(band[:, left:], side, side)
