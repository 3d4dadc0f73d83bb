"""Carry what the network does to 8-bit luma over to colour and to deeper samples."""

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.tiling import Area

LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # BT.601, as in OpenCV's RGB2GRAY
MARGIN = 2  # how far the interpolation here reads, in input pixels

# Sharpening first makes linear interpolation as good as cubic, and linear can be exact.
_SHARPEN = np.array([-1 / 8, 5 / 4, -1 / 8], np.float32)
# With these bits after the point, interpolation by 2, 3 or 4 meets no ties, which each processor
# would round its own way.
_FRACTION_BITS = 6
_BAND_PIXELS = 250_000  # of output at a time, so that the arrays stay in the cache


def luma(picture: Array, out: Array | None = None) -> Array:
    """The full-range luma of an RGB picture. A grey picture is its own."""
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY, out)


def _thrice(plane: Array, scratch: Scratch) -> Array:
    """A uint16 plane as three equal int16 channels."""
    three = scratch("thrice", (*plane.shape, 3), np.uint16)
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB, three).view(np.int16)


def add_chroma(
    rgb: Array, small: Array, big: Array, kept: Area, out: Array, scratch: Scratch
) -> None:
    """Set `out` to the `kept` part of the luma `big`, plus what `rgb` adds to its luma `small`."""
    scale, (rows, columns) = len(big) // len(small), kept
    band = max(8, _BAND_PIXELS // (scale * big.shape[1])) * scale
    chroma = scratch.copy("chroma", rgb, np.int16)
    chroma -= _thrice(scratch.copy("wide", small, np.uint16), scratch)
    sharp = scratch("sharp", rgb.shape, np.int16)
    cv2.sepFilter2D(chroma, -1, _SHARPEN, _SHARPEN, sharp, borderType=cv2.BORDER_REPLICATE)
    sharp.clip(np.int16(-255), np.int16(255), out=sharp)
    sharp <<= _FRACTION_BITS
    sharp += 1 << _FRACTION_BITS - 1  # so that the shift back rounds

    for top in range(rows.start, rows.stop, band):
        bottom = min(top + band, rows.stop)
        first = max(top // scale - 1, 0)
        source = sharp[first : bottom // scale + 1]
        enlarged = scratch("enlarged", (len(source) * scale, big.shape[1], 3), np.int16)
        cv2.resize(source, enlarged.shape[1::-1], enlarged, interpolation=cv2.INTER_LINEAR)
        total = enlarged[top - first * scale : bottom - first * scale]
        total >>= _FRACTION_BITS
        total += _thrice(scratch.copy("wide", big[top:bottom], np.uint16), scratch)
        total.clip(np.int16(0), np.int16(255), out=total)
        np.copyto(out[top - rows.start : bottom - rows.start], total[:, columns], "unsafe")


def to_8_bits(plane: Array, peak: int, scratch: Scratch) -> Array:
    return cv2.convertScaleAbs(plane, scratch("narrow", plane.shape), 255 / peak)


def add_correction(deep: Array, small: Array, big: Array, peak: int, scratch: Scratch) -> Array:
    """A full-precision interpolation of `deep`, plus what `big` adds to one of its luma `small`."""
    size = big.shape[1::-1]
    base = cv2.resize(small, size, scratch("base", big.shape), interpolation=cv2.INTER_CUBIC)
    total = scratch("total", big.shape + deep.shape[2:], np.uint16)
    cv2.resize(deep, size, total, interpolation=cv2.INTER_CUBIC)
    # One level of correction is 8-bit rounding, which would draw bands across a smooth ramp.
    levels = np.rint(np.arange(256) * (peak / 255)).astype(np.uint16) * (np.arange(256) > 1)
    for apply, more, less in ((cv2.add, big, base), (cv2.subtract, base, big)):
        step = cv2.subtract(more, less, scratch("step", big.shape))
        step = cv2.LUT(step, levels, scratch("wide", big.shape, np.uint16))
        if deep.ndim == 3:
            step = cv2.cvtColor(step, cv2.COLOR_GRAY2RGB, scratch("thrice", total.shape, np.uint16))
        apply(total, step, total)
    return total if peak == 65535 else np.minimum(total, peak, out=total)
