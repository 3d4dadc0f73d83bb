"""Enlarge one tile of grey or RGB, of any depth, with a network that takes one kind in 8 bits."""

import cv2
import numpy as np

from pisr.runtime import colour, depth
from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.pool import Worker
from pisr.runtime.resample import Axis, resample
from pisr.runtime.tiling import Shape, whole

FULL_STRENGTH = 256


def run_backend(worker: Worker, pixels: Array, tile: Shape) -> None:
    """Run the backend on pixels of its own kind, whose edge is repeated to fill the tile."""
    (height, width), tile = pixels.shape[:2], worker.backend.cheapest_shape(tile)
    if (height, width) != tile:
        padding = 0, tile[0] - height, 0, tile[1] - width
        padded = worker.scratch("padded", tile + pixels.shape[2:])
        pixels = cv2.copyMakeBorder(pixels, *padding, cv2.BORDER_REPLICATE, padded)
    worker.backend.feed(np.atleast_3d(pixels))
    worker.backend.invoke()


def _in_8_bits(worker: Worker, pixels: Array, tile: Shape, scale: int) -> Array:
    def run(fed: Array) -> Array:
        run_backend(worker, fed, tile)
        big = worker.backend.result()[: len(fed) * scale, : fed.shape[1] * scale]
        return big if fed.ndim == 3 else big[..., 0]

    scratch = worker.scratch
    if (pixels.ndim == 3) == (worker.backend.channels == 3):
        return run(pixels)
    if pixels.ndim == 2:
        big = run(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
        return colour.luma(big, scratch("big luma", big.shape[:2]))
    small = colour.luma(pixels, scratch("luma", pixels.shape[:2]))
    return colour.add_chroma(pixels, small, run(small), scratch)


def _at_strength(pixels: Array, big: Array, strength: int, scratch: Scratch) -> Array:
    scale = len(big) // len(pixels)
    axes = Axis(len(pixels), len(big)), Axis(pixels.shape[1], pixels.shape[1] * scale)
    base = resample(
        pixels, (0, 0), axes, whole(big.shape), scratch("base", big.shape), 255, scratch
    )
    share = strength / FULL_STRENGTH
    # OpenCV rounds ties to even; half of the smallest step makes them round up.
    return cv2.addWeighted(big, share, base, 1 - share, 0.5 / FULL_STRENGTH, base)


def enlarge(
    worker: Worker, pixels: Array, tile: Shape, scale: int, strength: int, peak: int
) -> Array:
    """`pixels` at the network's scale, in the worker's memory. `strength` is in 256ths."""
    deep = pixels.dtype == np.uint16
    shallow = depth.to_8_bits(pixels, peak, worker.scratch) if deep else pixels
    big = _in_8_bits(worker, shallow, tile, scale)
    if strength != FULL_STRENGTH:
        big = _at_strength(shallow, big, strength, worker.scratch)
    return depth.restore_depth(pixels, shallow, big, peak, worker.scratch) if deep else big
