"""Keep the colour of transparent pixels out of the result, as docs/pixels.md specifies."""

from functools import partial

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.tiling import Area, grown, relative

_FAINT = 8  # a pixel this many times more transparent than a neighbour has no colour to trust
_FILL_RADIUS = 5
HALO = _FILL_RADIUS + 1  # how far a pixel's filled colour depends on the input
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def visible_colour(image: Array, area: Area, scratch: Scratch) -> Array:
    """The RGB of an RGBA image's area, with hidden pixels coloured like visible ones nearby."""
    read = grown(area, (HALO, HALO), image.shape)
    rgba = image[read]
    size = rgba.shape[:2]
    colour = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB, scratch("colour", (*size, 3), rgba.dtype))
    alpha = cv2.extractChannel(rgba, 3, scratch("alpha", size, rgba.dtype))
    floor = cv2.dilate(alpha, _NEIGHBOURS, scratch("floor", size, rgba.dtype))
    np.floor_divide(floor, _FAINT, out=floor)
    shown = np.greater(alpha, floor, out=scratch("shown", size, bool)).view(np.uint8)
    x, y, width, height = cv2.boundingRect(np.bitwise_xor(shown, 1, out=scratch("hidden", size)))
    if width:
        box = grown(np.s_[y : y + height, x : x + width], (_FILL_RADIUS, _FILL_RADIUS), size)
        _fill(colour[box], shown[box], scratch)
    return colour[relative(area, (read[0].start, read[1].start))]


def _fill(colour: Array, shown: Array, scratch: Scratch) -> None:
    """Give each hidden pixel the mean of the shown ones next to it or, failing that, near it."""
    three = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB, scratch("mask", colour.shape))
    colour *= three
    sum_type, depth = (np.uint16, cv2.CV_16U) if colour.itemsize == 1 else (np.int32, cv2.CV_32S)
    total = partial(cv2.boxFilter, normalize=False, borderType=cv2.BORDER_CONSTANT)
    far, near = (2 * _FILL_RADIUS + 1,) * 2, (3, 3)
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


def premultiplied(rgba: Array, peak: int) -> Array:
    """Colour times alpha, and alpha on the same scale, in 16 bits."""
    opaque = cv2.insertChannel(np.full(rgba.shape[:2], peak, rgba.dtype), rgba.copy(), 3)
    alpha = cv2.merge([cv2.extractChannel(rgba, 3)] * 4)
    product = np.multiply(opaque, alpha, dtype=np.uint16 if rgba.itemsize == 1 else np.uint32)
    return product if rgba.itemsize == 1 else ((product + peak // 2) // peak).astype(np.uint16)


def unpremultiply(rgba: Array, peak: int, out: Array) -> None:
    alpha = rgba[..., 3:].astype(np.uint32)
    colour = (rgba[..., :3] * np.uint32(peak) + alpha // 2) // np.maximum(alpha, 1)
    out[..., :3] = np.minimum(colour, peak)
    out[..., 3:] = (alpha + 127) // 255 if out.itemsize == 1 else alpha
