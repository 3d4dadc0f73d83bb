"""Transparency: hide hidden colour from the network, and enlarge alpha beside the colour."""

from functools import partial

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.tiling import Area

_FAINT = 8  # a pixel this many times more transparent than a neighbour has no colour to trust
_REACH = 5
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def visible_colour(image: Array, window: Area, scratch: Scratch) -> Array:
    """The RGB of an RGBA image's window, with hidden pixels coloured like visible ones nearby."""
    top, left = (max(span.start - _REACH - 1, 0) for span in window)
    rows, columns = window
    rgba = image[top : rows.stop + _REACH + 1, left : columns.stop + _REACH + 1]
    size = rgba.shape[:2]
    colour = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB, scratch("colour", (*size, 3), rgba.dtype))
    alpha = cv2.extractChannel(rgba, 3, scratch("alpha", size, rgba.dtype))
    floor = cv2.dilate(alpha, _NEIGHBOURS, scratch("floor", size, rgba.dtype))
    np.floor_divide(floor, _FAINT, out=floor)
    shown = np.greater(alpha, floor, out=scratch("shown", size, bool)).view(np.uint8)
    x, y, width, height = cv2.boundingRect(np.bitwise_xor(shown, 1, out=scratch("hidden", size)))
    if width:
        box = np.s_[
            max(y - _REACH, 0) : y + height + _REACH, max(x - _REACH, 0) : x + width + _REACH
        ]
        _fill(colour[box], shown[box], scratch)
    return colour[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]


def _fill(colour: Array, shown: Array, scratch: Scratch) -> None:
    """Give each hidden pixel the mean of the shown ones next to it or, failing that, near it."""
    three = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB, scratch("mask", colour.shape))
    colour *= three
    sum_type, depth = (np.uint16, cv2.CV_16U) if colour.itemsize == 1 else (np.int32, cv2.CV_32S)
    total = partial(cv2.boxFilter, normalize=False, borderType=cv2.BORDER_CONSTANT)
    far, near = (2 * _REACH + 1,) * 2, (3, 3)
    counts = total(shown, -1, far, scratch("count", shown.shape))
    places = np.flatnonzero(counts > shown * np.uint8(255))
    sums = scratch("sums", colour.shape, sum_type)
    far_counts = counts.take(places)
    far_sums = total(colour, depth, far, sums).reshape(-1, 3).take(places, 0)
    near_counts = total(shown, -1, near, counts).take(places)
    near_sums = total(colour, depth, near, sums).reshape(-1, 3).take(places, 0)
    adjacent = near_counts > 0
    chosen = np.where(adjacent[:, None], near_sums, far_sums)
    divisors = np.where(adjacent, near_counts, far_counts).astype(np.float32)
    colour[np.divmod(places, shown.shape[1])] = chosen / divisors[:, None] + 0.5


def join_alpha(
    rgb: Array, rgba: Array, kept: Area, scale: int, out: Array, scratch: Scratch
) -> None:
    """Set `out` to `rgb` and the `kept` part of the enlarged alpha of the window `rgba`."""
    cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA, out)
    alpha = cv2.extractChannel(rgba, 3, scratch("alpha", rgba.shape[:2], rgba.dtype))
    if alpha.min() == np.iinfo(rgba.dtype).max:
        return
    # Linear, since a sharper filter would ring into a faint outline.
    big = scratch("big alpha", (len(alpha) * scale, alpha.shape[1] * scale), alpha.dtype)
    cv2.resize(alpha, big.shape[::-1], big, interpolation=cv2.INTER_LINEAR_EXACT)
    cv2.insertChannel(big[kept], out, 3)
