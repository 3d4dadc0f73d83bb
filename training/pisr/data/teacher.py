"""An outside teacher: any big super-resolution model, whose output stands in for the truth."""

import zlib
from pathlib import Path

import cv2
import numpy as np

from pisr.data import generated
from pisr.data.pairs import SCALES
from pisr.data.pixels import with_channels
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import open_backend, wrap_backend_errors
from pisr.runtime.engine import Engine
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo, read_model

# A third-party model states neither. Pixels beyond this halo hardly matter to any network, and
# this alignment suits the usual strides and attention windows.
_HALO, _ALIGNMENT = 16, 16
_TILE_PIXELS = 256**2
_PROBE_SIDE = 64
_MAX_PROBE_LEVELS = 20  # mean difference between an image and its enlargement, shrunk again


class OutsideTeacher:
    """Enlarges grey or RGB images in tiles. Its scale is found by running it."""

    def __init__(self, path: Path, threads: int) -> None:
        self._path, content = path, read_model(path)
        self.checksum = zlib.crc32(content)
        backend = open_backend(content, path, threads)
        size = backend.fixed_size or (_PROBE_SIDE, _PROBE_SIDE)
        with wrap_backend_errors(path):
            self.scale = backend.scale_at(*size)
        if self.scale not in SCALES:
            raise PisrError(f"{path} enlarges x{self.scale}; give a teacher of scale 2, 3 or 4")
        halo, alignment = (
            (min(_HALO, min(size) // 4), 1) if backend.fixed_size else (_HALO, _ALIGNMENT)
        )
        info = ModelInfo(
            self.scale, "rgb" if backend.channels == 3 else "luma", 2 * halo + 1, alignment
        )
        self._engine = Engine(lambda: backend, info, tile_pixels=_TILE_PIXELS, name=str(path))

        probe = cv2.GaussianBlur(generated.image(1, _PROBE_SIDE, seed=0), (0, 0), 1)
        shrunk = cv2.resize(
            self(np.asarray(probe)), probe.shape[1::-1], interpolation=cv2.INTER_AREA
        )
        if cv2.absdiff(shrunk, probe).mean() > _MAX_PROBE_LEVELS:
            raise PisrError(
                f"{path} does not return the image that it is given; "
                "give a teacher whose input and output are RGB or grey, from 0 to 1"
            )

    def __call__(self, image: Pixels) -> Pixels:
        with wrap_backend_errors(self._path):
            return self._engine(with_channels(image, 3))
