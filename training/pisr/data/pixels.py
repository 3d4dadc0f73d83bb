"""Small helpers for grey and RGB images."""

import numpy as np

from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma

_FLAT_LEVELS = 4


def with_channels(image: Pixels, channels: int) -> Pixels:
    """A grey or RGB image as one plane of luma, or as RGB."""
    if channels == 1:
        return luma(image)
    return image if image.ndim == 3 else np.dstack([image] * 3)


def is_flat(image: Pixels) -> bool:
    """Whether a patch has nothing to learn from, like most of a screenshot."""
    return bool(np.ptp(image[::2, ::2], axis=(0, 1)).max() < _FLAT_LEVELS)
