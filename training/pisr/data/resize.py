"""MATLAB's bicubic resize, which super-resolution papers shrink and score with."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pisr.runtime.arrays import Array, Pixels


@lru_cache(maxsize=64)
def _taps(source: int, target: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each target pixel, the source pixels that it reads and their weights."""
    step = source / target
    stretch = max(step, 1.0)  # a wider kernel when shrinking is the antialiasing
    centres = (np.arange(target) + 0.5) * step - 0.5
    first = np.floor(centres - 2 * stretch).astype(np.intp) + 1
    indices = first[:, None] + np.arange(int(np.ceil(4 * stretch)))
    x = np.abs(centres[:, None] - indices) / stretch
    near, far = 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2
    weights = np.where(x <= 1, near, np.where(x <= 2, far, 0))
    mirrored = np.concatenate([np.arange(source), np.arange(source)[::-1]])
    return mirrored[indices % (2 * source)], weights / weights.sum(1, keepdims=True)


def to_pixels(values: NDArray[np.floating]) -> Pixels:
    """Round halves up, as MATLAB does, and clip to 8 bits."""
    pixels: Pixels = np.clip(values + 0.5, 0, 255).astype(np.uint8)
    return pixels


def bicubic(image: Pixels, height: int, width: int) -> Pixels:
    """Resize (H, W) or (H, W, C), height first.

    Colour is rounded after each pass, as the published low-resolution sets were. A single plane is
    rounded once, as in the papers' luma protocol.
    """
    values: Array = image
    for target in (height, width):
        indices, weights = _taps(len(values), target)
        values = np.einsum("tk,tk...->t...", weights, values[indices]).swapaxes(0, 1)
        values = np.ascontiguousarray(to_pixels(values) if image.ndim == 3 else values)
    return values if image.ndim == 3 else to_pixels(values)


def crop_to_multiple(image: Pixels, scale: int) -> Pixels:
    height, width = image.shape[:2]
    return image[: height - height % scale, : width - width % scale]


def crop_or_pad(image: Pixels, height: int, width: int) -> Pixels:
    """The top left of an image, mirrored where it is too small."""
    image = image[:height, :width]
    if image.shape[:2] == (height, width):
        return image.copy()
    missing = [(0, height - image.shape[0]), (0, width - image.shape[1]), (0, 0)]
    return np.pad(image, missing[: image.ndim], "symmetric")
