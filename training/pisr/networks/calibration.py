"""Rewrite a float graph to suit int8: only ReLUs, and values that fill 0 to 1."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pisr.networks.graph import (
    ACTIVATION_SCALE,
    Add,
    Conv,
    Graph,
    convolve,
    convs,
    run,
    sources,
)
from pisr.networks.residual import is_residual
from pisr.networks.rounding import channel_ranges

CLIPPED_SHARE = 2e-5  # of a channel's calibration values may lie above its range


def without_prelu(graph: Graph) -> Graph:
    """PReLU(x) = ReLU(x) - slope ReLU(-x), which doubles the channels. The tensors are copies.

    XNNPACK has no int8 PReLU, and runs the doubled channels faster than the fallback runs one.
    """
    result = dict(graph)
    for name, op in convs(graph).items():
        weight, bias, source = op.weight, op.bias, graph.get(op.x)
        if isinstance(source, Conv) and source.slope is not None:
            weight = torch.cat([weight, -weight * source.slope.view(1, -1, 1, 1)], 1)
        if op.slope is not None:
            weight, bias = torch.cat([weight, -weight]), torch.cat([bias, -bias])
        weight, bias = (tensor.detach().contiguous().clone() for tensor in (weight, bias))
        result[name] = Conv(op.x, weight, bias, op.stride, op.relu or op.slope is not None)
    return result


def _by_channel(values: Tensor) -> Tensor:
    return values.transpose(0, 1).flatten(1)


def _split_linear_channels(conv: Conv, slope: Tensor, following: Conv, x: Sequence[Tensor]) -> None:
    """Give a PReLU channel that is all but linear a ninth bit, by sharing it with its negative.

    x = middle + ReLU(x - middle) - ReLU(middle - x)
    """
    linear = conv._replace(relu=False)
    values = torch.cat([_by_channel(convolve(batch, linear)) for batch in x], 1).chunk(2)[0]
    bend = (1 - slope).abs() * values.clamp(max=0).square().mean(1).sqrt()
    own = (bend < values.amax(1) * ACTIVATION_SCALE / 2).nonzero()[:, 0]
    middles, twins = (values[own].amax(1) + values[own].amin(1)) / 2, own + len(values)
    conv.bias[own] -= middles
    conv.bias[twins] += middles
    following.weight[:, twins] = -following.weight[:, own]
    following.bias.add_(following.weight[:, own].sum((2, 3)) @ middles)


def _peaks(graph: Graph, batches: Sequence[Tensor], clipped_share: float) -> dict[str, Tensor]:
    """The range that each channel of each value needs. A signed one needs twice its magnitude."""
    largest: dict[str, Tensor] = {}
    total = sum(map(len, batches))
    for batch in batches:
        for name, value in run(graph, batch).items():
            count = 1 + int(total * value[0, 0].numel() * clipped_share)
            found = [_by_channel(value).abs(), *([largest[name]] if name in largest else [])]
            largest[name] = torch.cat(found, 1).topk(count).values
    signed = {name for name, op in convs(graph).items() if not op.relu}
    return {name: top[:, -1] * (1 + (name in signed)) for name, top in largest.items()}


def _ranges(graph: Graph, batches: Sequence[Tensor], clipped_share: float) -> dict[str, Tensor]:
    """What to divide each value's channels by.

    Only a convolution can rescale, so values that any other op joins share their ranges, as do the
    phases of a depth-to-space. Those that are joined to the input or the output keep a range of 1.
    """
    peaks = _peaks(graph, batches, clipped_share)
    groups = {name: {name} for name in peaks}
    for name, op in graph.items():
        if not isinstance(op, Conv):
            joined = groups[name].union(*(groups[source] for source in sources(op)))
            groups |= dict.fromkeys(joined, joined)
    ranges = {}
    for name, group in groups.items():
        width = min(len(peaks[member]) for member in group)
        made = [peaks[m] for m in group if isinstance(graph.get(m), Conv | Add)]
        if group & {"input", "output"}:
            ranges[name] = torch.ones_like(peaks[name])
        else:
            shared = torch.cat(made).view(-1, width).amax(0)
            shared = torch.from_numpy(channel_ranges(shared.numpy(force=True))).to(shared)
            ranges[name] = shared.repeat(len(peaks[name]) // width)
    return ranges


@torch.no_grad()
def calibrated(
    graph: Graph, batches: Sequence[Tensor], clipped_share: float = CLIPPED_SHARE
) -> Graph:
    """Rescale each channel so that it fills 0 to 1 on these inputs. ReLU makes that free."""
    result, features = without_prelu(graph), list(batches)
    layers = convs(result)
    for name, op in convs(graph).items():
        if op.slope is not None and not is_residual(graph):  # a chain that carries the image
            following = next(other for other in layers.values() if other.x == name)
            _split_linear_channels(layers[name], op.slope, following, features)
            features = [convolve(batch, layers[name]) for batch in features]
    ranges = _ranges(result, batches, clipped_share)
    for name, op in layers.items():
        op.weight.mul_(ranges[op.x].view(1, -1, 1, 1)).div_(ranges[name].view(-1, 1, 1, 1))
        op.bias.div_(ranges[name])
    return result
