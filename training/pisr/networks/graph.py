"""The op graph: what a student trains through, what int8 rounds and what each writer reads.

A graph maps each value's name to the op that makes it, in running order, from "input" to "output".
Values are (N, C, H, W), and images run from 0 to 1. No op pads, so "input" is the image with a halo
on every side; an exported file makes that by repeating the image's edge.
"""

from fractions import Fraction
from math import lcm
from typing import NamedTuple, assert_never

import torch
import torch.nn.functional as F
from torch import Tensor

ACTIVATION_SCALE = 1 / 255  # the quantization scale of every int8 value: one 8-bit level


class Quant(NamedTuple):
    weight_scale: Tensor  # each output channel's weights are whole multiples of this
    zero_point: int = -128  # an output is ACTIVATION_SCALE * (q - zero_point), for q in int8


class Conv(NamedTuple):
    x: str
    weight: Tensor  # (out, in, size, size)
    bias: Tensor
    stride: int = 1
    relu: bool = False
    slope: Tensor | None = None  # PReLU's, for each channel; never in int8
    quant: Quant | None = None

    @property
    def size(self) -> int:
        return self.weight.shape[-1]


class Add(NamedTuple):
    x: str
    y: str
    relu: bool = False
    int8: bool = False  # saturates at 0 and 1, with a zero point of -128


class Crop(NamedTuple):
    x: str
    pixels: int  # from every side


class DepthToSpace(NamedTuple):
    """Channels are in DCR order, as in TFLite: (row phase, column phase, output channel)."""

    x: str
    block: int


Op = Conv | Add | Crop | DepthToSpace
Graph = dict[str, Op]


class Geometry(NamedTuple):
    """A value's side is `resolution` times the input's (halo included), less `lost`."""

    resolution: Fraction
    lost: Fraction


def sources(op: Op) -> tuple[str, ...]:
    return (op.x, op.y) if isinstance(op, Add) else (op.x,)


def convs(graph: Graph) -> dict[str, Conv]:
    return {name: op for name, op in graph.items() if isinstance(op, Conv)}


def reads_image(graph: Graph, op: Op) -> bool:
    """Whether `op` reads the input, or a crop of it."""
    return op.x == "input" or (isinstance(graph[op.x], Crop) and reads_image(graph, graph[op.x]))


def geometry(graph: Graph) -> dict[str, Geometry]:
    found = {"input": Geometry(Fraction(1), Fraction(0))}
    for name, op in graph.items():
        resolution, lost = found[op.x]
        match op:
            case Conv(stride=stride):
                found[name] = Geometry(resolution / stride, (lost + op.size - stride) / stride)
            case Add():
                assert found[op.x] == found[op.y], f"{name} adds values of two sizes"
                found[name] = found[op.x]
            case Crop(pixels=pixels):
                found[name] = Geometry(resolution, lost + 2 * pixels)
            case DepthToSpace(block=block):
                found[name] = Geometry(resolution * block, lost * block)
            case _:
                assert_never(op)
    return found


def scale(graph: Graph) -> int:
    return int(geometry(graph)["output"].resolution)


def halo(graph: Graph) -> int:
    """How many input pixels the graph needs beyond each side of the image."""
    resolution, lost = geometry(graph)["output"]
    return int(lost / resolution / 2)


def alignment(graph: Graph) -> int:
    """The image's sides, and the origin of any tile of it, must be multiples of this."""
    return lcm(*(value.resolution.denominator for value in geometry(graph).values()))


def channels(graph: Graph) -> int:
    """Of the input and the output: 1 for luma, or 3 for RGB."""
    return next(op for op in convs(graph).values() if reads_image(graph, op)).weight.shape[1]


def crop(x: Tensor, pixels: int) -> Tensor:
    return x[..., pixels : x.shape[-2] - pixels, pixels : x.shape[-1] - pixels]


def _crop_channels_last(x: Tensor, pixels: int) -> Tensor:
    """`crop`, with a gradient that is channels-last too. Mixed layouts cost a sixth of a step."""
    rows, columns = (slice(pixels, side - pixels) for side in x.shape[2:])
    return x.permute(0, 2, 3, 1)[:, rows, columns].permute(0, 3, 1, 2)


def pad(x: Tensor, pixels: int) -> Tensor:
    """Repeat the edge pixels, as every exported file does to its input."""
    return F.pad(x, (pixels,) * 4, mode="replicate")


def depth_to_space(x: Tensor, block: int) -> Tensor:
    count, _, height, width = x.shape
    pixels = torch.unflatten(x.permute(0, 2, 3, 1), 3, (block, -1)).transpose(2, 3)
    return pixels.reshape(count, height * block, width * block, -1).permute(0, 3, 1, 2)


def _fake_quantize(x: Tensor, zero_point: int) -> Tensor:
    """With a zero point of -128, saturation is also the ReLU."""
    lowest, highest = ((end - zero_point) * ACTIVATION_SCALE for end in (-128, 127))
    x = F.hardtanh(x, lowest, highest)
    x.detach().mul_(255).round_().mul_(ACTIVATION_SCALE)  # a straight-through estimator
    return x


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    """A row at a time: pixel by pixel, PyTorch takes three times as long on channels-last."""
    pixels = x.permute(0, 2, 3, 1)
    rows = pixels.flatten(2).flatten(0, 1)
    return F.prelu(rows, slope.repeat(x.shape[3])).view(pixels.shape).permute(0, 3, 1, 2)


def convolve(x: Tensor, op: Conv) -> Tensor:
    x = F.conv2d(x, op.weight.to(x.dtype), op.bias.to(x.dtype), op.stride)
    if op.quant is not None:
        return _fake_quantize(x, op.quant.zero_point)
    if op.slope is not None:
        return _prelu(x, op.slope.to(x.dtype))
    return x.relu_() if op.relu else x


def add(x: Tensor, y: Tensor, op: Add) -> Tensor:
    if op.int8:
        return _fake_quantize(x + y, -128)
    return (x + y).relu_() if op.relu else x + y


def run(
    graph: Graph, image: Tensor, dtype: torch.dtype = torch.float32, keep: bool = True
) -> dict[str, Tensor]:
    """Every value, from an image with its halo; without `keep`, only the output, to save memory.

    Convolutions compute in `dtype`, except those of the image itself, which need float32 to find
    small differences of large values.
    """
    # Channels-last strides make every op faster, and one channel needs them spelt out.
    pixels = image.permute(0, 2, 3, 1).flatten().view(len(image), *image.shape[2:], -1)
    values = {"input": pixels.permute(0, 3, 1, 2)}
    last_reader = {source: name for name, op in graph.items() for source in sources(op)}
    for name, op in graph.items():
        match op:
            case Conv(x):
                exact = reads_image(graph, op)
                values[name] = convolve(values[x] if exact else values[x].to(dtype), op)
            case Add(x, y):
                values[name] = add(values[x], values[y], op)
            case Crop(x, count):
                values[name] = _crop_channels_last(values[x], count)
            case DepthToSpace(x, block):
                values[name] = depth_to_space(values[x], block)
            case _:
                assert_never(op)
        for source in sources(op):
            if not keep and last_reader[source] == name:
                del values[source]
    return values


def upscale(graph: Graph, image: Tensor) -> Tensor:
    """Enlarge whole images of any size, padded as the runtime pads them. Nothing is clamped."""
    height, width = image.shape[-2:]
    multiple, factor = alignment(graph), scale(graph)
    aligned = F.pad(image, (0, -width % multiple, 0, -height % multiple), mode="replicate")
    output = run(graph, pad(aligned, halo(graph)), keep=False)["output"]
    return output[..., : height * factor, : width * factor]
