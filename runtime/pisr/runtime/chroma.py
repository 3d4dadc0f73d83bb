"""Enlarge the subsampled chroma planes of a video frame, keeping their samples in place."""

from typing import Literal

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.tiling import tiles

Siting = Literal["left", "center", "topleft"]
# Whether chroma samples sit on their first luma sample, down and across.
COSITED: dict[Siting, tuple[bool, bool]] = {
    "left": (False, True),
    "center": (False, False),
    "topleft": (True, True),
}
_BAND_ROWS = 96


def _taps(cosited: bool, subsampling: int, scale: int) -> Array:
    """Three taps that shift to centred siting, and sharpen to make up for linear interpolation."""
    shift = cosited * (1 - 1 / subsampling) * (1 - 1 / scale) / 2
    return np.array([-1 / 8 - shift / 2, 5 / 4, -1 / 8 + shift / 2], np.float32)


def enlarge_chroma(
    plane: Array,
    out: Array,
    scale: int,
    subsampling: tuple[int, int],
    siting: Siting,
    peak: int,
    scratch: Scratch,
) -> None:
    """Fill `out`, which is a sample short of `scale` times `plane` where luma has an odd side."""
    down, across = (_taps(*axis, scale) for axis in zip(COSITED[siting], subsampling, strict=True))
    height, width = plane.shape[:2]
    for tile in tiles((height, width), (_BAND_ROWS, width), 2, scale):
        band = plane[tile.window]
        sharp = scratch("sharp", band.shape, band.dtype)
        cv2.sepFilter2D(band, -1, across, down, sharp, borderType=cv2.BORDER_REPLICATE)
        if peak < np.iinfo(band.dtype).max:
            np.minimum(sharp, peak, out=sharp)
        big = scratch("enlarged", (len(band) * scale, width * scale, *band.shape[2:]), band.dtype)
        cv2.resize(sharp, big.shape[1::-1], big, interpolation=cv2.INTER_LINEAR)
        target = out[tile.target]
        target[...] = big[tile.kept][: target.shape[0], : target.shape[1]]
