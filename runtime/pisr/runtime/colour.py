"""Luma, and colour for a network that sees only luma."""

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch

LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # BT.601, as in OpenCV's RGB2GRAY
HALO = 2  # how far the interpolation here reads, in input pixels

# Sharpening first makes linear interpolation as good as cubic, and linear can be exact.
_SHARPEN = np.array([-1 / 8, 5 / 4, -1 / 8], np.float32)
# With these bits after the point, interpolation by 2, 3 or 4 meets no ties, which each processor
# would round its own way.
_FRACTION_BITS = 6
_BAND_PIXELS = 250_000  # of output at a time, so that the arrays stay in the cache


def luma(image: Array, out: Array | None = None) -> Array:
    """The full-range luma of an RGB image. A grey image is its own."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY, out)


def _thrice(plane: Array, scratch: Scratch) -> Array:
    """A uint16 plane as three equal int16 channels."""
    three = scratch("thrice", (*plane.shape, 3), np.uint16)
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB, three).view(np.int16)


def add_chroma(rgb: Array, small: Array, big: Array, scratch: Scratch) -> Array:
    """The enlarged luma `big`, plus an interpolation of what `rgb` adds to its luma `small`."""
    scale, out = len(big) // len(small), scratch("big rgb", (*big.shape, 3))
    band = max(8, _BAND_PIXELS // (scale * big.shape[1])) * scale
    chroma = scratch.copy("chroma", rgb, np.int16)
    chroma -= _thrice(scratch.copy("wide", small, np.uint16), scratch)
    sharp = scratch("sharp", rgb.shape, np.int16)
    cv2.sepFilter2D(chroma, -1, _SHARPEN, _SHARPEN, sharp, borderType=cv2.BORDER_REPLICATE)
    sharp.clip(np.int16(-255), np.int16(255), out=sharp)
    sharp <<= _FRACTION_BITS
    sharp += 1 << _FRACTION_BITS - 1  # so that the shift back rounds

    for top in range(0, len(big), band):
        bottom = min(top + band, len(big))
        first = max(top // scale - 1, 0)
        source = sharp[first : bottom // scale + 1]
        enlarged = scratch("enlarged", (len(source) * scale, big.shape[1], 3), np.int16)
        cv2.resize(source, enlarged.shape[1::-1], enlarged, interpolation=cv2.INTER_LINEAR)
        total = enlarged[top - first * scale : bottom - first * scale]
        total >>= _FRACTION_BITS
        total += _thrice(scratch.copy("wide", big[top:bottom], np.uint16), scratch)
        total.clip(np.int16(0), np.int16(255), out=total)
        np.copyto(out[top:bottom], total, "unsafe")
    return out
