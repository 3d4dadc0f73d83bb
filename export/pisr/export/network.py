"""A checkpoint as one plain list of fused layers, with colour folded in. Both writers read this."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.networks.int8 import whole_kernels
from pisr.networks.students import LEVEL, Layer, Student, extend, margin_of
from pisr.runtime.catalog import InputKind
from pisr.runtime.colour import LUMA_WEIGHTS
from pisr.runtime.metadata import ModelInfo

Precision = Literal["int8", "float16", "float32"]
_LUMA = torch.tensor(LUMA_WEIGHTS)


@dataclass(frozen=True)
class Network:
    """output = depth_to_space(layers(input) + each skip(input)), with the input's edges repeated.

    The last layer's channels, and a skip's, are in the order (row phase, column phase, colour).
    """

    layers: list[Layer]
    skips: list[Layer]
    info: ModelInfo
    precision: Precision
    size: tuple[int, int] | None = None  # (width, height), if fixed

    @property
    def branches(self) -> list[list[Layer]]:
        return [self.layers, *([skip] for skip in self.skips)]

    def __call__(self, x: Tensor) -> Tensor:
        """Run it in PyTorch: (N, C, H, W) from 0 to 1, in and out."""
        total = x.new_zeros(())
        for branch in self.branches:
            y = extend(x, margin_of(branch))
            for layer in branch:
                y = layer(y)
            total = total + y
        by_colour = total.unflatten(1, (-1, x.shape[1])).transpose(1, 2).flatten(1, 2)
        return F.pixel_shuffle(by_colour, self.info.scale).clamp(0, 1)


def _with_rgb_weights(layer: Layer, weight: Tensor) -> Layer:
    """Give a layer weights for three input colours.

    In int8, each kernel keeps its sum, so that flat colour is exact, and green takes up the
    rounding of red and blue, so that grey is exact.
    """
    if layer.weight_step is not None:
        step = layer.weight_step.view(-1, 1, 1, 1)
        grey = whole_kernels(weight.sum(1, keepdim=True) / step)
        red, _, blue = whole_kernels(weight / step).split(1, 1)
        weight = torch.cat([red, grey - red - blue, blue], 1) * step
    return replace(layer, weight=weight)


def _interpolation(scale: int) -> Tensor:
    """A 3x3 quadratic interpolation kernel for each output phase: (scale^2, 3, 3)."""
    t = (torch.arange(scale) + 0.5) / scale - 0.5
    taps = torch.stack([t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2], 1)
    return torch.einsum("ay,bx->abyx", taps, taps).flatten(0, 1)


def _fixed_layer(weight: Tensor, int8: bool) -> Layer:
    step = torch.full((len(weight),), 1 / 127) if int8 else None
    return Layer(weight, torch.zeros(len(weight)), weight_step=step)


def _colour_skips(student: Student, int8: bool) -> list[Layer]:
    """Interpolated chroma, plus the nearest luma if the student only corrects that."""
    luma = _LUMA.expand(3, 3)
    weight = torch.einsum("pyx,oi->poiyx", _interpolation(student.scale), torch.eye(3) - luma)
    if student.residual:
        weight[..., 1, 1] += luma
    weight = weight.flatten(0, 1)
    skip = _with_rgb_weights(_fixed_layer(weight, int8), weight)
    if student.residual or not int8:
        return [skip]
    # Chroma alone needs nine bits, so one skip carries what is above zero and one what is below.
    return [skip, replace(skip, zero_point=127)]


@torch.no_grad()
def fuse(
    student: Student, kind: InputKind, precision: Precision, size: tuple[int, int] | None = None
) -> Network:
    """`student` must be an Int8Student if, and only if, `precision` is int8."""
    layers, int8, skips = student.layers(), precision == "int8", []
    if kind == "rgb":
        head, *body, tail = layers
        step = None if tail.weight_step is None else tail.weight_step.repeat_interleave(3)
        weight, bias = tail.weight.repeat_interleave(3, 0), tail.bias.repeat_interleave(3)
        head = _with_rgb_weights(head, head.weight * _LUMA.view(1, 3, 1, 1))
        layers = [head, *body, replace(tail, weight=weight, bias=bias, weight_step=step)]
        skips = _colour_skips(student, int8)
    elif student.residual:
        skips = [_fixed_layer(torch.ones(student.scale**2, 1, 1, 1), int8)]
    info = ModelInfo(student.scale, kind, 2 * student.margin + 1)
    return Network(layers, skips, info, precision, size)


def integers(layer: Layer) -> tuple[Tensor, Tensor]:
    """An int8 layer's stored weights and biases."""
    assert layer.weight_step is not None
    weight = layer.weight / layer.weight_step.view(-1, 1, 1, 1)
    bias = layer.bias / (layer.weight_step * LEVEL)
    return weight.round().to(torch.int8), bias.round().to(torch.int32)
