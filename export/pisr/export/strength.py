"""Fix a strength in a graph, with the blend that `Upscaler` applies (docs/pixels.md)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.networks import graph as ops
from pisr.networks.graph import ACTIVATION_SCALE, Add, Conv, Crop, DepthToSpace, Graph, Quant
from pisr.networks.quantization import whole_kernels
from pisr.runtime.network import FULL_STRENGTH

_CUBIC_HALO = 2
_OFFSET = 128 * ACTIVATION_SCALE  # makes a difference positive, since an int8 Add is unsigned


def _cubic_weight(scale: int, channels: int) -> Tensor:
    """Catmull-Rom interpolation, as a 5x5 convolution to the output's phases."""
    impulses = torch.eye(25).view(25, 1, 5, 5)
    # With `antialias`, PyTorch's cubic is Catmull-Rom.
    big = F.interpolate(impulses, scale_factor=scale, mode="bicubic", antialias=True)
    kernels = ops.crop(big, _CUBIC_HALO * scale).reshape(5, 5, -1)
    return torch.einsum("yxp,oi->poiyx", kernels, torch.eye(channels)).flatten(0, 1)


def _affine(x: str, channels: int, gain: float, offset: float) -> Conv:
    weight = gain * torch.eye(channels)[..., None, None]
    return Conv(x, weight, torch.full((channels,), float(offset)))


def _float_blend(net: str, cubic: Conv, strength: float) -> Graph:
    """Each side is clamped first, as pixels are: clamp(x) = 1 - ReLU(1 - ReLU(x))."""
    blend: Graph = {"cubic": cubic._replace(relu=True)}
    for x, share in ((net, strength), ("cubic", 1 - strength)):
        blend[f"{x}_inverse"] = _affine(x, len(cubic.bias), -1, 1)._replace(relu=True)
        blend[f"{x}_share"] = _affine(f"{x}_inverse", len(cubic.bias), -share, share)
    return blend | {"blend": Add(f"{net}_share", "cubic_share")}


def _int8_blend(net: str, cubic: Conv, strength: float) -> Graph:
    """net + (strength - 1) * (net - cubic), in steps that saturate only where pixels do."""
    units = (125 / cubic.weight.abs().amax((1, 2, 3), keepdim=True)).floor()
    negative = cubic._replace(
        weight=-whole_kernels(cubic.weight * units) / units,
        bias=cubic.bias + _OFFSET,
        quant=Quant(1 / units.flatten(), zero_point=-1),
    )
    gain = strength - 1
    scale = abs(gain) / 127
    rounding = scale * ACTIVATION_SCALE  # the least bias there is, so that halves round up
    change = _affine("difference", len(cubic.bias), gain, rounding - gain * _OFFSET)
    return {
        "cubic": negative,
        "difference": Add(net, "cubic", int8=True),
        "change": change._replace(quant=Quant(torch.full_like(change.bias, scale), zero_point=0)),
        "blend": Add(net, "change", int8=True),
    }


def _with_halo(graph: Graph, least: int) -> Graph:
    if (more := least - ops.halo(graph)) <= 0:
        return dict(graph)
    moved = {name: op._replace(x="cropped") for name, op in graph.items() if op.x == "input"}
    return {"cropped": Crop("input", more), **graph, **moved}


def with_strength(graph: Graph, strength: float) -> Graph:
    """cubic + strength * (graph - cubic). Flat colours stay exact."""
    strength = int(strength * FULL_STRENGTH + 0.5) / FULL_STRENGTH
    if strength == 1:
        return graph
    result = _with_halo(graph, _CUBIC_HALO)
    result["cubic_input"] = Crop("input", ops.halo(result) - _CUBIC_HALO)
    net, scale = result.pop("output").x, ops.scale(graph)
    last = result[net]
    assert isinstance(last, Conv | Add)
    result[net] = last._replace(relu=True)
    weight = _cubic_weight(scale, ops.channels(graph))
    cubic = Conv("cubic_input", weight, torch.zeros(len(weight)))
    blend = _float_blend if ops.convs(graph)["tail"].quant is None else _int8_blend
    return result | blend(net, cubic, strength) | {"output": DepthToSpace("blend", scale)}
