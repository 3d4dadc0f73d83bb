"""An outside teacher: any big super-resolution model, whose output stands in for the truth."""

import zlib
from pathlib import Path

import numpy as np

from pisr.data.sources import with_channels
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import open_backend
from pisr.runtime.metadata import read_model


class OutsideTeacher:
    def __init__(self, path: Path, threads: int) -> None:
        content = read_model(path)
        self.checksum = zlib.crc32(content)
        self._backend = open_backend(content, path, threads)
        self.scale = self._backend.scale_at(32, 32)

    def __call__(self, image: Pixels) -> Pixels:
        return np.array(self._backend.run(with_channels(image, 3)))
