"""A student in LiteRT's int8 arithmetic, for quantisation-aware fine-tuning and for export."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from pisr.networks.rounding import channel_ranges, round_keeping_sums
from pisr.networks.students import LEVEL, Layer, Student, cancelling_bias, zero_sum

_CLIPPED_SHARE = 2e-5  # of a channel's calibration values may lie above its range


def whole_kernels(kernels: Tensor) -> Tensor:
    return torch.from_numpy(round_keeping_sums(kernels.numpy(force=True))).to(kernels)


def _rounded(value: Tensor, step: Tensor, keep_sums: bool = False) -> Tensor:
    """`value` on the grid of `step`, with the gradient of `value`."""
    with torch.no_grad():
        whole = whole_kernels(value / step) if keep_sums else (value / step).round()
    return whole * step + (value - value.detach())


def _by_channel(batches: Sequence[Tensor]) -> Tensor:
    return torch.cat([batch.transpose(0, 1).flatten(1) for batch in batches], 1)


def _without_prelu(layers: list[Layer]) -> list[tuple[Tensor, Tensor]]:
    """Weights and biases of an equal ReLU network: PReLU(x) = ReLU(x) - slope ReLU(-x).

    XNNPACK has no int8 PReLU, and runs the doubled channels faster than the fallback runs one.
    """
    convs, slope = [], None
    for layer in layers:
        weight, bias = layer.weight, layer.bias
        if slope is not None:
            weight = torch.cat([weight, -weight * slope.view(1, -1, 1, 1)], 1)
        if (slope := layer.slope) is not None:
            weight, bias = torch.cat([weight, -weight]), torch.cat([bias, -bias])
        convs.append((weight.detach().clone(), bias.detach().clone()))
    return convs


class Int8Student(Student):
    """Weights have one step for each output channel. Features span 0 to 1 in 255 steps."""

    def __init__(self, student: Student) -> None:
        super().__init__(student.scale, student.residual)
        weights, biases = zip(*_without_prelu(student.layers()), strict=True)
        self.weights, self.biases = nn.ParameterList(weights), nn.ParameterList(biases)
        self._slopes = [layer.slope for layer in student.layers()]

    def _split_linear_channels(self, index: int, slope: Tensor, inputs: Sequence[Tensor]) -> None:
        """Halve the step of a PReLU channel that is all but linear, by sharing it with its twin.

        x = middle + ReLU(x - middle) - ReLU(middle - x)
        """
        bias, following = self.biases[index], self.weights[index + 1]
        values = _by_channel([Layer(self.weights[index], bias)(x) for x in inputs]).chunk(2)[0]
        bend = (1 - slope).abs() * values.clamp(max=0).square().mean(1).sqrt()
        own = (bend < values.amax(1) * LEVEL / 2).nonzero()[:, 0]
        middles, twins = (values[own].amax(1) + values[own].amin(1)) / 2, own + len(values)
        bias[own] -= middles
        bias[twins] += middles
        following[:, twins] = -following[:, own]
        self.biases[index + 1].add_(following[:, own].sum((2, 3)) @ middles)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Rescale each channel so that it fills 0 to 1 on these inputs. ReLU makes that free."""
        features = list(batches)
        for index, (weight, bias) in enumerate(zip(self.weights[:-1], self.biases, strict=False)):
            if (slope := self._slopes[index]) is not None:
                self._split_linear_channels(index, slope, features)
            features = [Layer(weight, bias, relu=True)(batch) for batch in features]
            values = _by_channel(features)
            peaks = values.topk(1 + int(values.shape[1] * _CLIPPED_SHARE)).values[:, -1]
            peaks = torch.from_numpy(channel_ranges(peaks.numpy(force=True))).to(peaks)
            weight /= peaks.view(-1, 1, 1, 1)
            bias /= peaks
            self.weights[index + 1].mul_(peaks.view(1, -1, 1, 1))
            features = [batch / peaks.view(1, -1, 1, 1) for batch in features]

    def layers(self) -> list[Layer]:
        layers: list[Layer] = []
        for weight, bias in zip(self.weights, self.biases, strict=True):
            differences = self.residual and not layers
            last = len(layers) == len(self.weights) - 1
            correction = self.residual and last
            weight = zero_sum(weight) if differences else weight
            step = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-4) / 127
            weight = _rounded(weight, step.view(-1, 1, 1, 1), keep_sums=differences)
            bias = _rounded(cancelling_bias(layers, weight) if correction else bias, step * LEVEL)
            # A correction is signed, and in whole levels so that adding it rounds nothing again.
            zero_point = 0 if correction else -128
            layers.append(Layer(weight, bias, not last, weight_step=step, zero_point=zero_point))
        return layers
