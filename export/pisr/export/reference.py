"""PyTorch's result, with the same 8-bit input and output as an exported file."""

import torch

from pisr.networks.graph import Graph, upscale
from pisr.runtime.arrays import Pixels


@torch.no_grad()
def run_in_torch(graph: Graph, pixels: Pixels) -> Pixels:
    """(H, W, C) in and out, at any size."""
    big = upscale(graph, torch.from_numpy(pixels.copy()).permute(2, 0, 1)[None] / 255)[0]
    return (big * 255).round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()
