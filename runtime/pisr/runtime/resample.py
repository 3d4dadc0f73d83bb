"""The resampler of docs/pixels.md, for any part of the output.

OpenCV's resize cannot start at a fraction of a pixel, and rounds differently on each processor. So
each pass here is a weighted sum of rows, in floats that are wide enough to be exact.
"""

from functools import lru_cache
from math import ceil, gcd
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import DTypeLike

from pisr.runtime.arrays import Array, Scratch, cv_output
from pisr.runtime.tiling import Area, parts

_ONE = 4096  # the sum of an output sample's weights
_HALF_UP = 0.5 / _ONE  # OpenCV rounds ties to even; adding this makes them round up
_FLOAT32_PEAK = 1023  # a sum needs the sample's bits, one for overshoot, and 13 after the point
_MAX_PERIOD = 9
_BLOCK = 4  # output samples that share one small matrix
_MAX_PRODUCT = 1 << 18  # multiply-adds in one product; OpenBLAS starts threads above this
_BATCH_SAMPLES = 110_000  # at a time, so that their floats stay in the cache
_DEPTHS = {1: cv2.CV_8U, 2: cv2.CV_16U}


class Axis(NamedTuple):
    """How one axis goes from `before` samples to `after`. For chroma, these are luma's counts."""

    before: int
    after: int
    cosited: bool = False
    narrow: bool = False

    @property
    def unit(self) -> int:
        """The width of one lobe of the kernel, in 256ths of an input sample."""
        return max(256, (512 if self.narrow else 768) * self.before // (3 * self.after))

    @property
    def radius(self) -> int:
        """How far the kernel reaches from its centre, in input samples."""
        return ceil(self.unit / 128)

    def first_tap(self, index: Any) -> Any:
        """The first of the `2 * radius` input samples that make an output one, or each of many."""
        return self.centre(index) // 256 - self.radius + 1

    def centre(self, index: Any) -> Any:
        """Where an output sample lies, in 256ths of an input sample."""
        phase = 64 if self.cosited else 128
        return (2 * (256 * index + phase) * self.before + self.after) // (2 * self.after) - phase

    def output_span(self, span: slice) -> slice:
        """The output samples whose centres lie in a span of the input."""
        start, stop = (
            (2 * edge * self.after + self.before - 1) // (2 * self.before)
            for edge in (span.start, span.stop)
        )
        return slice(start, stop)


Axes = tuple[Axis, Axis]  # down and across


def _kernel(t: Array) -> Array:
    inner = (3 * t - 1280) * t * t + 2 * 256**3
    outer = ((1280 - t) * t - 524288) * t + 4 * 256**3
    weights: Array = np.where(t < 256, inner, outer * (t < 512))
    return weights


def _weights(axis: Axis, count: int) -> tuple[Array, Array]:
    """The taps and weights of the first `count` output samples, a row for each."""
    index = np.arange(count, dtype=np.int64)[:, None]
    taps = axis.first_tap(index) + np.arange(2 * axis.radius)
    sums = _kernel(256 * np.abs(256 * taps - axis.centre(index)) // axis.unit).cumsum(1)
    total = sums[:, -1:]
    return taps, np.diff((2 * _ONE * sums + total) // (2 * total), prepend=0) / _ONE


@lru_cache(16)
def _repeating_weights(axis: Axis, period: int) -> list[list[float]]:
    return list(_weights(axis, period)[1].tolist())


@lru_cache(16)
def _block_matrices(axis: Axis) -> tuple[Array, Array]:
    """For each block of output samples, all its taps and its (block, taps) weights."""
    block = min(_BLOCK, axis.after)
    taps, weights = (
        table.reshape(-1, block, 2 * axis.radius)
        for table in _weights(axis, axis.after + -axis.after % block)
    )
    places = taps - taps[:, :1, :1]
    matrices = np.zeros((len(taps), block, places.max() + 1), np.float32)
    np.put_along_axis(matrices, places, weights, 2)
    return taps[:, 0, :1] + np.arange(matrices.shape[2]), matrices


def _tap_rows(rows: Array, first: int, step: int, count: int, scratch: Scratch) -> Array:
    """`count` rows, `step` apart. Those beyond an edge are the edge's."""
    above = min(count, max(0, -(first // step)))
    inside = rows[max(first + above * step, 0) :: step][: count - above]
    if len(inside) == count:
        return inside
    padded = scratch(f"tap {first % 4}", (count, rows.shape[1]), rows.dtype)
    below = above + len(inside)
    padded[:above], padded[above:below], padded[below:] = rows[0], inside, rows[-1]
    return padded


def _sum_by_phase(rows: Array, origin: int, axis: Axis, wanted: slice, scratch: Scratch) -> Array:
    """The faster way, for a simple ratio: its two or four weights repeat every few rows."""
    common = gcd(axis.before, axis.after)
    period, step = axis.after // common, axis.before // common
    weights, depth = _repeating_weights(axis, period), _DEPTHS[rows.itemsize]
    result = scratch("filtered", (wanted.stop - wanted.start, rows.shape[1]), rows.dtype)
    batch = max(1, _BATCH_SAMPLES // rows.shape[1])
    halves = scratch("sums", (2, batch, rows.shape[1]), np.float32)
    for top in range(0, len(result), batch * period):
        for row in range(top, min(top + period, len(result))):
            out, index = result[row : top + batch * period : period], wanted.start + row
            first, w = axis.first_tap(index) - origin, weights[index % period]
            a, b, *more = (
                _tap_rows(rows, first + t, step, len(out), scratch) for t in range(len(w))
            )
            if more:
                a = cv2.addWeighted(a, w[0], b, w[1], 0, halves[0, : len(out)], cv2.CV_32F)
                b = cv2.addWeighted(
                    more[0], w[2], more[1], w[3], 0, halves[1, : len(a)], cv2.CV_32F
                )
                w = [1, 1]
            cv2.addWeighted(a, w[0], b, w[1], _HALF_UP, out, depth)
    return result


def _sum_by_matrix(
    rows: Array, origin: int, axis: Axis, wanted: slice, real: DTypeLike, scratch: Scratch
) -> Array:
    """For any ratio: each block of output rows is a small matrix times the rows that it reads."""
    taps, matrices = _block_matrices(axis)
    _, block, span = matrices.shape
    blocks = slice(wanted.start // block, ceil(wanted.stop / block))
    taps, matrices, width = taps[blocks] - origin, matrices[blocks], rows.shape[1]
    result = scratch("filtered", (len(taps) * block, width), rows.dtype)
    for columns in parts(slice(0, width), max(1, _MAX_PRODUCT // (block * span))):
        strip = rows[:, columns]
        if not strip.flags.c_contiguous:  # or `take` would copy it for each batch
            strip = scratch.copy("strip", strip, strip.dtype)
        most = max(1, _BATCH_SAMPLES // (span * strip.shape[1]))
        gathered = scratch("gathered", (most, span, strip.shape[1]), rows.dtype)
        floats = scratch("floats", gathered.shape, real)
        products = scratch("sums", (most, block, strip.shape[1]), real)
        for batch in parts(slice(0, len(taps)), most):
            count = batch.stop - batch.start
            floats[:count] = strip.take(taps[batch], 0, gathered[:count], "clip")
            sums = np.matmul(matrices[batch], floats[:count], out=products[:count])
            sums = sums.reshape(count * block, -1)
            out = result[batch.start * block : batch.stop * block, columns]
            cv2.addWeighted(sums, 1, sums, 0, _HALF_UP, out, _DEPTHS[rows.itemsize])
    return result[wanted.start % block :][: wanted.stop - wanted.start]


def _filter_down(
    source: Array, origin: int, axis: Axis, wanted: slice, peak: int, scratch: Scratch
) -> Array:
    rows, period = source.reshape(len(source), -1), axis.after // gcd(axis.before, axis.after)
    if peak <= _FLOAT32_PEAK and period <= _MAX_PERIOD and axis.radius <= 2:
        result = _sum_by_phase(rows, origin, axis, wanted, scratch)
    else:
        real = np.float32 if peak <= _FLOAT32_PEAK else np.float64
        result = _sum_by_matrix(rows, origin, axis, wanted, real, scratch)
    if peak < 256**source.itemsize - 1:
        np.minimum(result, peak, out=result)
    return result.reshape(-1, *source.shape[1:])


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
    (down, across), (rows, columns) = axes, wanted
    left = max(across.first_tap(columns.start), origin[1])
    right = across.first_tap(columns.stop - 1) + 2 * across.radius
    source = source[:, left - origin[1] : right - origin[1]]
    tall = _filter_down(source, origin[0], down, rows, peak, scratch)
    turned = scratch("turned", (tall.shape[1], len(tall), *tall.shape[2:]), tall.dtype)
    wide = _filter_down(cv2.transpose(tall, turned), left, across, columns, peak, scratch)
    with cv_output(out, scratch) as packed:
        cv2.transpose(wide, packed)
    return out
