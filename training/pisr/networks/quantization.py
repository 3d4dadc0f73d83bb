"""Round a graph to LiteRT's int8 arithmetic, in a way that gradients pass through."""

import torch
from torch import Tensor

from pisr.networks import residual
from pisr.networks.graph import ACTIVATION_SCALE, Add, Conv, Graph, Quant, reads_image
from pisr.networks.rounding import round_keeping_sums


def whole_kernels(kernels: Tensor) -> Tensor:
    return torch.from_numpy(round_keeping_sums(kernels.numpy(force=True))).to(kernels)


def _rounded(value: Tensor, scale: Tensor, keep_sums: bool = False) -> Tensor:
    """`value` as a whole multiple of `scale`, with a straight-through gradient."""
    with torch.no_grad():
        whole = whole_kernels(value / scale) if keep_sums else (value / scale).round()
    return whole * scale + (value - value.detach())


def round_rgb_weights(op: Conv) -> Conv:
    """Round a quantized convolution's weights for red, green and blue.

    Each kernel keeps its sum, so that flat colour is exact, and green takes up the rounding of red
    and blue, so that grey is exact.
    """
    assert op.quant is not None
    scale = op.quant.weight_scale.view(-1, 1, 1, 1)
    grey = whole_kernels(op.weight.sum(1, keepdim=True) / scale)
    red, _, blue = whole_kernels(op.weight / scale).split(1, 1)
    return op._replace(weight=torch.cat([red, grey - red - blue, blue], 1) * scale)


def quantized_skip(skip: Conv) -> Conv:
    """A skip's weights sum to one, so their quantization scale is one over a whole number."""
    peak = float(skip.weight.abs().max())
    units = 127 if peak < 1.001 else int(125 / peak)  # leaves room for the rounding of green
    quant = Quant(torch.full_like(skip.bias, 1 / units))
    if skip.weight.shape[1] == 3:
        return round_rgb_weights(skip._replace(quant=quant))
    return skip._replace(weight=whole_kernels(skip.weight * units) / units, quant=quant)


def _quantized_conv(op: Conv, differences: bool, signed: bool) -> Conv:
    weight = residual.zero_sum(op.weight) if differences else op.weight
    scale = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-4) / 127
    return op._replace(
        weight=_rounded(weight, scale.view(-1, 1, 1, 1), keep_sums=differences),
        bias=_rounded(op.bias, scale * ACTIVATION_SCALE),
        quant=Quant(scale, zero_point=0 if signed else -128),
    )


def quantized(graph: Graph) -> Graph:
    """`graph` in int8. It must have no PReLU, and values that fill 0 to 1: see `calibration`.

    In a residual graph, a convolution with no ReLU gives a correction. That is signed, and in whole
    levels so that adding it rounds nothing again.
    """
    corrects, result = residual.is_residual(graph), dict(graph)
    for name, op in graph.items():
        if isinstance(op, Add):
            result[name] = op._replace(int8=True)
        elif isinstance(op, Conv) and name == "skip":
            result[name] = quantized_skip(op)
        elif isinstance(op, Conv):
            differences = corrects and reads_image(graph, op)
            result[name] = _quantized_conv(op, differences, signed=corrects and not op.relu)
    return residual.cancel_flat_response(result) if corrects else result


def integers(op: Conv) -> tuple[Tensor, Tensor]:
    """An int8 convolution's stored weights and biases."""
    assert op.quant is not None
    weight = op.weight / op.quant.weight_scale.view(-1, 1, 1, 1)
    bias = op.bias / (op.quant.weight_scale * ACTIVATION_SCALE)
    return weight.round().to(torch.int8), bias.round().to(torch.int32)
