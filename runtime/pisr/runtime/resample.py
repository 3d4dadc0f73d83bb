"""The resampler of docs/pixels.md, for any part of the output.

OpenCV's resize cannot start at a fraction of a pixel, and rounds differently on each processor. So
each pass here is a product with a banded matrix, in floats wide enough to be exact.
"""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch, cv_output
from pisr.runtime.tiling import Area

_ONE = 4096  # the sum of an output sample's weights
_BLOCK = 8  # output samples that share one small matrix
_MAX_PRODUCT = 1 << 18  # multiply-adds in one product; OpenBLAS starts threads above this
_BATCH_SAMPLES = 40_000  # at a time, so that their floats stay in the cache


class Axis(NamedTuple):
    """How one axis goes from `before` samples to `after`. For chroma, these are luma's counts."""

    before: int
    after: int
    cosited: bool = False
    linear: bool = False  # otherwise cubic
    narrow: bool = False

    @property
    def unit(self) -> int:
        """The width of one lobe of the kernel, in 256ths of an input sample."""
        return max(256, (512 if self.narrow else 768) * self.before // (3 * self.after))

    @property
    def radius(self) -> int:
        """How far the kernel reaches from its centre, in input samples."""
        return ceil(self.unit / (256 if self.linear else 128))

    def output_span(self, span: slice) -> slice:
        """The output samples whose centres lie in a span of the input."""
        start, stop = (
            (2 * edge * self.after + self.before - 1) // (2 * self.before)
            for edge in (span.start, span.stop)
        )
        return slice(start, stop)


Axes = tuple[Axis, Axis]  # down and across


def _kernel(t: Array, linear: bool) -> Array:
    if linear:
        return np.maximum(256 - t, 0)
    inner = (3 * t - 1280) * t * t + 2 * 256**3
    outer = ((1280 - t) * t - 524288) * t + 4 * 256**3
    return np.where(t < 256, inner, outer * (t < 512))


@lru_cache(12)
def _matrices(axis: Axis) -> tuple[Array, Array]:
    """For each block of output samples, its first input sample and its (block, taps) weights."""
    block, phase = min(_BLOCK, axis.after), 64 if axis.cosited else 128
    index = np.arange(axis.after + -axis.after % block, dtype=np.int64).reshape(-1, block, 1)
    centre = (2 * (256 * index + phase) * axis.before + axis.after) // (2 * axis.after) - phase
    first = centre // 256 - axis.radius + 1
    taps = first + np.arange(2 * axis.radius)
    sums = _kernel(256 * np.abs(256 * taps - centre) // axis.unit, axis.linear).cumsum(2)
    total = sums[..., -1:]
    weights = np.diff((2 * _ONE * sums + total) // (2 * total), prepend=0) / _ONE
    taps -= first[:, :1]
    matrices = np.zeros((len(index), block, taps.max() + 1), np.float32)
    np.put_along_axis(matrices, taps, weights, 2)
    return first[:, 0], matrices


def _plan(axis: Axis, wanted: slice, origin: int, count: int) -> tuple[slice, Array, Array, slice]:
    """The blocks that hold `wanted`, of a source of `count` samples that starts at `origin`.

    Returns the span of the source that they read, their taps in that span, their weights, and where
    `wanted` lies in their output. The rest of that output may be wrong.
    """
    firsts, matrices = _matrices(axis)
    _, block, width = matrices.shape
    blocks = slice(wanted.start // block, ceil(wanted.stop / block))
    taps = firsts[blocks] + np.arange(-origin, width - origin)
    start, last = (min(max(int(tap), 0), count - 1) for tap in (taps[0, 0], taps[-1, -1]))
    skipped = wanted.start % block
    kept = slice(skipped, skipped + wanted.stop - wanted.start)
    return slice(start, last + 1), taps - start, matrices[blocks], kept


def _filter_down(source: Array, taps: Array, matrices: Array, peak: int, scratch: Scratch) -> Array:
    count, block, width = matrices.shape
    result = scratch("filtered", (count * block, *source.shape[1:]), source.dtype)
    lines, out = source.reshape(len(source), -1), result.reshape(len(result), -1)
    # A sum needs the sample's bits, one for overshoot, and 13 after the point.
    real = np.float32 if peak < 1024 else np.float64
    depth = cv2.CV_8U if source.dtype == np.uint8 else cv2.CV_16U
    step = ceil(lines.shape[1] / ceil(lines.shape[1] * block * width / _MAX_PRODUCT))
    for left in range(0, lines.shape[1], step):
        strip = lines[:, left : left + step]
        if not strip.flags.c_contiguous:
            strip = scratch.copy("strip", strip, strip.dtype)
        batch = min(count, max(1, _BATCH_SAMPLES // (max(block, width) * step)))
        gathered = scratch("gathered", (batch, width, strip.shape[1]), source.dtype)
        floats = scratch("floats", gathered.shape, real)
        sums = scratch("products", (batch, block, strip.shape[1]), real)
        flat = sums.reshape(batch * block, -1)
        for first in range(0, count, batch):
            first = min(first, count - batch)  # the last batch overlaps, to be of the same size
            strip.take(taps[first : first + batch], 0, gathered, "clip")
            floats[...] = gathered
            np.matmul(matrices[first : first + batch], floats, out=sums)
            # OpenCV rounds ties to even; half of the smallest step makes them round up.
            rows = out[first * block : (first + batch) * block, left : left + step]
            cv2.addWeighted(flat, 1, flat, 0, 0.5 / _ONE, rows, depth)
    if peak < np.iinfo(source.dtype).max:
        np.minimum(result, peak, out=result)
    return result


def resample(
    source: Array,
    origin: tuple[int, int],
    axes: Axes,
    wanted: Area,
    out: Array,
    peak: int,
    scratch: Scratch,
) -> Array:
    """Set `out` to the `wanted` part of a resampled image, clamped to `peak`, and return it.

    `source` is the part of the image that starts at `origin`. It must hold every sample that the
    kernel reaches, up to the image's edges.
    """
    rows, row_taps, down, kept_rows = _plan(axes[0], wanted[0], origin[0], source.shape[0])
    columns, column_taps, across, kept = _plan(axes[1], wanted[1], origin[1], source.shape[1])
    if columns.stop - columns.start < source.shape[1] * 0.9:  # or the crop's copy would cost more
        source, columns = source[:, columns], slice(None)
    tall = _filter_down(source[rows], row_taps, down, peak, scratch)[kept_rows, columns]
    turned = scratch("turned", (tall.shape[1], len(tall), *tall.shape[2:]), tall.dtype)
    wide = _filter_down(cv2.transpose(tall, turned), column_taps, across, peak, scratch)[kept]
    with cv_output(out, scratch) as packed:
        cv2.transpose(wide, packed)
    return out
