"""PyTorch's answer, with the same 8-bit input and output as an exported file."""

from collections.abc import Callable

import torch
from torch import Tensor

from pisr.runtime.arrays import Pixels


@torch.no_grad()
def run_in_torch(network: Callable[[Tensor], Tensor], pixels: Pixels) -> Pixels:
    """(H, W, C) in and out."""
    big = network(torch.from_numpy(pixels.copy()).permute(2, 0, 1)[None] / 255)[0]
    return (big * 255).round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
