"""Round kernels to integers without changing what they do to a flat picture."""

import numpy as np

from pisr.runtime.arrays import Array


def round_keeping_sums(kernels: Array) -> Array:
    """Round (..., k, k) to whole numbers so that each kernel's sum is rounded too."""
    values = kernels.reshape(*kernels.shape[:-2], -1)
    floors = np.floor(values)
    owed = np.rint(values.sum(-1, keepdims=True)) - floors.sum(-1, keepdims=True)
    ranks = (floors - values).argsort(-1, kind="stable").argsort(-1)
    rounded: Array = (floors + (ranks < owed)).reshape(kernels.shape)
    return rounded
