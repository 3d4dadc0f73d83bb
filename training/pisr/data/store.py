"""Decoded images in files of the run's folder, so that memory does not grow with the set."""

import json
import zlib
from bisect import bisect_right
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pisr.runtime.arrays import Pixels
from pisr.runtime.atomic import write_atomically


class Pair(NamedTuple):
    low: Pixels
    high: Pixels


class ImageStore:
    """Images end to end in one file. It keeps no file open, so worker processes can share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shapes: list[tuple[int, ...]] = []
        self.checksum = 0
        self._offsets = [0]
        self._area_ends: list[int] = []

    def __len__(self) -> int:
        return len(self.shapes)

    def _index(self, shape: tuple[int, ...]) -> None:
        self.shapes.append(shape)
        self._offsets.append(self._offsets[-1] + int(np.prod(shape)))
        self._area_ends.append(sum(self._area_ends[-1:]) + shape[0] * shape[1])

    def append(self, image: Pixels) -> None:
        image = np.ascontiguousarray(image)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("r+b" if self.shapes else "wb") as file:
                file.seek(self._offsets[-1])
                file.write(image.data)
        except OSError as error:  # a failed write names no file
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self._index(image.shape)
        self.checksum = zlib.crc32(image.data, self.checksum)

    def reopen(self, shapes: list[tuple[int, ...]], checksum: int) -> bool:
        """Take up the images that an earlier run left, if the file still holds them whole."""
        left, found = sum(int(np.prod(shape)) for shape in shapes), 0
        with self.path.open("rb") as file:
            while block := file.read(min(left, 1 << 22)):
                left, found = left - len(block), zlib.crc32(block, found)
        if left or found != checksum:
            return False
        for shape in shapes:
            self._index(shape)
        self.checksum = checksum
        return True

    def rows(self, index: int, top: int = 0, count: int | None = None) -> Pixels:
        height, *row = self.shapes[index]
        row_bytes = (self._offsets[index + 1] - self._offsets[index]) // height
        with self.path.open("rb", buffering=0) as file:
            file.seek(self._offsets[index] + top * row_bytes)
            return np.frombuffer(file.read((count or height) * row_bytes), np.uint8).reshape(
                -1, *row
            )

    def random_area(self, side: int, rng: np.random.Generator) -> tuple[int, int, int, int, int]:
        """(index, top, left, rows, columns) of a square; every pixel is as likely as another."""
        index = bisect_right(self._area_ends, rng.integers(self._area_ends[-1]))
        height, width = self.shapes[index][:2]
        rows, columns = min(side, height), min(side, width)
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        return index, int(top), int(left), rows, columns


class PairStore:
    """Pairs that outlast a stopped run. `key` names what they were made from."""

    def __init__(self, folder: Path, key: str) -> None:
        self._index_path, self._key = folder / "pairs.json", key
        paths = folder / "low.bin", folder / "high.bin"
        self.low, self.high = stores = [ImageStore(path) for path in paths]
        try:
            saved = json.loads(self._index_path.read_bytes())
            if saved["key"] == key and all(
                store.reopen(list(map(tuple, shapes)), checksum)
                for store, (shapes, checksum) in zip(stores, saved["stores"], strict=True)
            ):
                return
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass  # a missing or damaged cache is made again
        self.low, self.high = map(ImageStore, paths)

    def __len__(self) -> int:
        return len(self.high)

    def append(self, pair: Pair) -> None:
        self.low.append(pair.low)
        self.high.append(pair.high)

    def save(self) -> None:
        stores = [(store.shapes[: len(self)], store.checksum) for store in (self.low, self.high)]
        write_atomically(
            self._index_path, json.dumps({"key": self._key, "stores": stores}).encode()
        )
