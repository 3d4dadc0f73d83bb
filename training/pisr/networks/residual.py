"""The ends of a residual graph, whose "tail" only corrects a "skip" convolution of the image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.networks.graph import (
    Add,
    Conv,
    Crop,
    DepthToSpace,
    Graph,
    add,
    convolve,
    geometry,
    reads_image,
)
from pisr.runtime.colour import LUMA_WEIGHTS

LUMA = torch.tensor(LUMA_WEIGHTS)
# Luma and two colour differences, which colour students' first and last weights are stored in.
RGB_TO_YCC = torch.stack([LUMA, *((torch.eye(3)[c] - LUMA) / (2 - 2 * LUMA[c]) for c in (2, 0))])
YCC_TO_RGB = torch.linalg.inv(RGB_TO_YCC)
_MAX_SHIFT = 0.04  # input pixels


def zero_sum(weight: Tensor) -> Tensor:
    return weight - weight.mean((2, 3), keepdim=True)


def quadratic_kernels(scale: int) -> Tensor:
    """A 3x3 interpolation kernel for each output phase: (scale^2, 3, 3)."""
    t = (torch.arange(scale) + 0.5) / scale - 0.5
    taps = torch.stack([t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2], 1)
    return torch.einsum("ay,bx->abyx", taps, taps).flatten(0, 1)


def limit_shift(kernels: Tensor) -> Tensor:
    """Limit how far 3x3 corrections move a ramp. Moving the phases apart sharpens, in steps."""
    offsets = kernels.new_tensor([-1, 0, 1]).expand(3, 3)
    for ramp in (offsets, offsets.T):
        shift = (kernels * ramp).sum((1, 2), keepdim=True)
        kernels = kernels - F.softshrink(shift, _MAX_SHIFT) * ramp / ramp.square().sum()
    return kernels


def colour_skip(chroma_kernels: Tensor, with_luma: bool = True) -> Tensor:
    """RGB weights that filter chroma by these 3x3 kernels, and add the nearest luma."""
    luma = LUMA.expand(3, 3).to(chroma_kernels)
    weight = torch.einsum("pyx,oi->poiyx", chroma_kernels, torch.eye(3).to(luma) - luma)
    if with_luma:
        weight[..., 1, 1] += luma
    return weight.flatten(0, 1)


def nearest_skip(scale: int) -> Tensor:
    return torch.ones(scale**2, 1, 1, 1)


def without_ends(graph: Graph) -> Graph:
    """The ops up to "tail", which are all but the skip and the output."""
    names = list(graph)
    return {name: graph[name] for name in names[: names.index("tail") + 1]}


def with_ends(body: Graph, scale: int, *skips: Conv) -> Graph:
    """Add each skip convolution of the image to "tail", and spread the phases out as "output"."""
    graph, total = dict(body), "tail"
    lost = int(geometry(body)["tail"].lost)
    for index, skip in enumerate(skips):
        name = "skip" + (str(index + 1) if index else "")
        graph[f"{name}_input"] = Crop("input", (lost - skip.size + 1) // 2)
        graph[name] = skip._replace(x=f"{name}_input")
        graph[f"{name}_sum"] = Add(total, name, int8=skip.quant is not None)
        total = f"{name}_sum"
    return graph | {"output": DepthToSpace(total, scale)}


def skip_conv(weight: Tensor) -> Conv:
    return Conv("input", weight, weight.new_zeros(len(weight)))


def is_residual(graph: Graph) -> bool:
    return "skip" in graph


def cancel_flat_response(graph: Graph) -> Graph:
    """Set the biases that make a flat image pass unchanged, whatever the other weights are.

    The first convolution's kernels sum to zero, so a flat image of any colour gives the same flat
    features. The tail's bias cancels those. So does the bias before each inner depth-to-space,
    which would otherwise draw a checkerboard.
    """
    body = without_ends(graph)
    cancelled = {"tail"} | {op.x for op in body.values() if isinstance(op, DepthToSpace)}
    flat: dict[str, Tensor] = {}
    for name, op in body.items():
        if isinstance(op, Conv):
            gains = op.weight.sum((2, 3), keepdim=True)
            x = torch.zeros_like(gains[:1]) if reads_image(body, op) else flat[op.x]
            if name in cancelled:
                body[name] = op._replace(bias=-(gains.flatten(1) @ x.flatten()))
                flat[name] = gains.new_zeros(1, len(gains), 1, 1)
            else:
                flat[name] = convolve(x, op._replace(weight=gains, stride=1))
        elif isinstance(op, Add):
            flat[name] = add(flat[op.x], flat[op.y], op)
        elif isinstance(op, DepthToSpace):
            flat[name] = flat[op.x].chunk(op.block**2, 1)[0]
        else:
            flat[name] = flat[op.x]
    return graph | body
