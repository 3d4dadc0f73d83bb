"""What int8 conversion needs, whether the weights are PyTorch's or ONNX's."""

import numpy as np

from pisr.runtime.arrays import Array


def channel_ranges(peaks: Array) -> Array:
    """Each channel's range: its peak, floored at 1/20 of the layer's largest."""
    ranges: Array = np.maximum(peaks, max(float(peaks.max()) / 20, 1e-6))
    return ranges


def round_keeping_sums(kernels: Array) -> Array:
    """Round (..., k, k) so that each kernel's sum, its DC gain, is correctly rounded too."""
    values = kernels.reshape(*kernels.shape[:-2], -1)
    floors = np.floor(values)
    round_up_count = np.rint(values.sum(-1, keepdims=True)) - floors.sum(-1, keepdims=True)
    ranks = (floors - values).argsort(-1, kind="stable").argsort(-1)
    rounded: Array = (floors + (ranks < round_up_count)).reshape(kernels.shape)
    return rounded
