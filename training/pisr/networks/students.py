"""The students. Each describes itself as a list of fused layers, and trains through that list."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pisr.training.recipe import Network

LEVEL = 1 / 255  # one 8-bit level, and the step of every int8 activation


@dataclass(frozen=True)
class Layer:
    """An unpadded convolution, then its activation and, in an int8 network, its rounding."""

    weight: Tensor  # (out, in, size, size)
    bias: Tensor
    relu: bool = False
    slope: Tensor | None = None  # PReLU's, for each channel
    weight_step: Tensor | None = None  # int8 only: each channel's weights are multiples of this
    zero_point: int = -128  # int8 only: an output is LEVEL * (q - zero_point)

    @property
    def size(self) -> int:
        return self.weight.shape[-1]

    def __call__(self, x: Tensor) -> Tensor:
        x = F.conv2d(x, self.weight.to(x.dtype), self.bias.to(x.dtype))
        if self.weight_step is not None:  # with a zero point of -128, saturation is the ReLU
            x = F.hardtanh(x, (-128 - self.zero_point) * LEVEL, (127 - self.zero_point) * LEVEL)
            x.detach().mul_(255).round_().mul_(LEVEL)  # unseen by the gradient
            return x
        if self.slope is not None:
            return _prelu(x, self.slope.to(x.dtype))
        return x.relu_() if self.relu else x


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    """A row at a time: pixel by pixel, PyTorch takes three times as long on channels-last."""
    pixels = x.permute(0, 2, 3, 1)
    rows = pixels.flatten(2).flatten(0, 1)
    return F.prelu(rows, slope.repeat(x.shape[3])).view(pixels.shape).permute(0, 3, 1, 2)


def margin_of(layers: Sequence[Layer]) -> int:
    """How many input pixels the layers read on each side of the one that they enlarge."""
    return sum(layer.size - 1 for layer in layers) // 2


def trim(x: Tensor, border: int) -> Tensor:
    return x[..., border : x.shape[-2] - border, border : x.shape[-1] - border]


def extend(x: Tensor, border: int) -> Tensor:
    """Repeat the edge pixels, as every exported file does to its input."""
    return F.pad(x, (border,) * 4, mode="replicate")


def zero_sum(weight: Tensor) -> Tensor:
    return weight - weight.mean((2, 3), keepdim=True)


def cancelling_bias(hidden: Sequence[Layer], tail_weight: Tensor) -> Tensor:
    """The last layer's bias that makes the correction to a black picture zero."""
    flat = tail_weight.new_zeros(1, 1, 1, 1)
    for layer in hidden:
        flat = replace(layer, weight=layer.weight.sum((2, 3), keepdim=True))(flat)
    return -(tail_weight.sum((2, 3)) @ flat.flatten())


class Student(nn.Module, ABC):
    """Luma from 0 to 1: (N, 1, H + 2 margin, W + 2 margin) in, (N, 1, scale H, scale W) out.

    A residual student adds a correction to its input. Its first layer sees only differences
    and its last bias cancels the rest, so flat areas pass unchanged whatever the weights.
    """

    def __init__(self, scale: int, residual: bool) -> None:
        super().__init__()
        self.scale, self.residual = scale, residual

    @abstractmethod
    def layers(self) -> list[Layer]: ...

    @property
    def margin(self) -> int:
        return margin_of(self.layers())

    def forward(self, x: Tensor, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
        """The enlarged picture, and the features that enter the last layer."""
        head, *body, tail = layers = self.layers()
        # Channels-last strides make every layer faster; one channel needs them spelt out.
        x = x.contiguous().view(len(x), *x.shape[2:], 1).permute(0, 3, 1, 2)
        features = head(x).to(dtype)  # float32 first: these are small differences of large values
        for layer in body:
            features = layer(features)
        phases = tail(features).float()
        if self.residual:
            phases = phases + trim(x, margin_of(layers))
        return F.pixel_shuffle(phases, self.scale), features

    def upscale(self, x: Tensor) -> Tensor:
        """Enlarge whole pictures, (N, 1, H, W), that come without context."""
        return self.forward(extend(x, self.margin))[0]


class Plain(Student):
    """Convolutions and ReLUs, which int8 interpreters run fastest."""

    GAIN = 4.0  # differences of pixels are small; this brings the features near unit size

    def __init__(self, network: Network, scale: int, residual: bool = True) -> None:
        super().__init__(scale, residual)
        widths = [1, *[network.channels] * (len(network.kernels) - 1), scale**2]
        convs = [
            nn.Conv2d(inputs, outputs, size)
            for (inputs, outputs), size in zip(pairwise(widths), network.kernels, strict=True)
        ]
        self.head, self.body, self.tail = convs[0], nn.ModuleList(convs[1:-1]), convs[-1]
        with torch.no_grad():
            for conv in convs:
                nn.init.kaiming_normal_(conv.weight)
                assert conv.bias is not None
                conv.bias.zero_()
            self.tail.weight *= 0.05
            for conv, centre in zip(convs[1:-1], _centres(network.kernels[1:-1]), strict=True):
                conv.weight *= 0.25
                conv.weight[:, :, centre, centre] += torch.eye(network.channels)

    def _convs(self) -> Iterator[tuple[Tensor, Tensor]]:
        for conv in (self.head, *self.body, self.tail):
            yield conv.get_parameter("weight"), conv.get_parameter("bias")

    def layers(self) -> list[Layer]:
        (head, head_bias), *body, (tail, tail_bias) = self._convs()
        head, tail = (zero_sum(head) if self.residual else head) * self.GAIN, tail / self.GAIN
        hidden = [Layer(weight, bias, relu=True) for weight, bias in [(head, head_bias), *body]]
        return [*hidden, Layer(tail, cancelling_bias(hidden, tail) if self.residual else tail_bias)]


def _centres(sizes: Sequence[int]) -> Iterator[int]:
    """The tap of each kernel that passes a picture on; even kernels lean each way in turn."""
    lean = 0
    for size in sizes:
        lean ^= size % 2 == 0
        yield (size - 1 + lean) // 2


class Fsrcnn(Student):
    """FSRCNN (Dong, Loy and Tang, ECCV 2016), the student of the PISR paper."""

    def __init__(self, scale: int) -> None:
        super().__init__(scale, residual=False)
        shapes = [(1, 56, 5), (56, 12, 1), *[(12, 12, 3)] * 4, (12, 56, 1)]
        self.convs = nn.ModuleList(nn.Conv2d(*shape) for shape in shapes)
        self.slopes = nn.ParameterList(torch.full((outputs,), 0.25) for _, outputs, _ in shapes)
        self.tail = nn.ConvTranspose2d(56, 1, 9, scale, padding=4, output_padding=scale - 1)
        for conv in self.convs:
            nn.init.kaiming_normal_(conv.get_parameter("weight"), a=0.25)
            nn.init.zeros_(conv.get_parameter("bias"))
        nn.init.normal_(self.tail.weight, std=0.001)
        self._start_as_interpolation()

    @torch.no_grad()
    def _start_as_interpolation(self) -> None:
        """Channel 0 carries the picture to a bilinear tail. The others start on its differences."""
        head, *body = (conv.get_parameter("weight") for conv in self.convs)
        head.copy_(zero_sum(head))
        for weight in body:
            if weight.shape[-1] == 3:
                weight.mul_(0.25)
                weight[..., 1, 1] += torch.eye(len(weight))
            weight[:, 0] = 0
        for weight in (head, *body):
            weight[0] = 0
            weight[0, 0, weight.shape[-1] // 2, weight.shape[-1] // 2] = 1
        offsets = torch.arange(-4, 5) - (self.scale - 1) / 2
        taps = (1 - offsets.abs() / self.scale).clamp(min=0)
        for phase in range(self.scale):  # at x4, the kernel is a tap too short for one phase
            taps[phase :: self.scale] /= taps[phase :: self.scale].sum()
        self.tail.weight[0, 0] = torch.outer(taps, taps)
        nn.init.zeros_(self.tail.get_parameter("bias"))

    def _tail_as_convolution(self) -> Layer:
        """The transposed convolution, exactly, as one kernel for each output phase."""
        scale = self.scale
        reach = (scale + 3) // scale
        # Output scale * i + phase reads input i + offset through tap phase + 4 - scale * offset.
        taps = torch.arange(scale)[:, None] + 4 - scale * torch.arange(-reach, reach + 1) + 9
        padded = F.pad(self.tail.weight[:, 0], (9,) * 4)
        kernels = padded[:, taps[:, None, :, None], taps[None, :, None, :]]  # (56, s, s, k, k)
        weight = kernels.flatten(1, 2).transpose(0, 1).contiguous()
        return Layer(weight, self.tail.get_parameter("bias").repeat(scale**2))

    def layers(self) -> list[Layer]:
        hidden = [
            Layer(conv.get_parameter("weight"), conv.get_parameter("bias"), slope=slope)
            for conv, slope in zip(self.convs, self.slopes, strict=True)
        ]
        return [*hidden, self._tail_as_convolution()]


def make_student(network: Network, scale: int, residual: bool = True) -> Student:
    return Fsrcnn(scale) if network.family == "fsrcnn" else Plain(network, scale, residual)
