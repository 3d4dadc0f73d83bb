"""The students. Each owns its parameters, and builds its graph from them at every step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

from pisr.networks import residual
from pisr.networks.graph import Add, Conv, Crop, DepthToSpace, Graph, convs, geometry
from pisr.networks.spec import ModelSpec


class Student(nn.Module, ABC):
    """In every student's graph, the convolution "tail" gives the output's phases."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def graph(self) -> Graph: ...


def _conv(x: str, layer: nn.Module, relu: bool = True) -> Conv:
    assert isinstance(layer, nn.Conv2d) and layer.bias is not None
    return Conv(x, layer.weight, layer.bias, layer.stride[0], relu)


def _chain(graph: Graph, name: str, layers: nn.Module) -> str:
    """Append convolutions with ReLUs to the graph's last op. Returns the name of the last."""
    for index, layer in enumerate(layers.children()):
        graph[f"{name}{index}"] = _conv(next(reversed(graph)), layer)
    return next(reversed(graph))


def _centres(sizes: Sequence[int]) -> Iterator[int]:
    """Each kernel's centre tap. Even kernels have none, so the offset alternates."""
    offset = 0
    for size in sizes:
        offset ^= size % 2 == 0
        yield (size - 1 + offset) // 2


def _layer(inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride)
    nn.init.kaiming_normal_(layer.weight).detach().mul_(gain)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


def _near_identity(width: int, sizes: Sequence[int]) -> nn.ModuleList:
    layers = [_layer(width, width, size, gain=0.25) for size in sizes]
    for layer, centre in zip(layers, _centres(sizes), strict=True):
        layer.weight.detach()[:, :, centre, centre] += torch.eye(width)
    return nn.ModuleList(layers)


class Residual(Student):
    """A head, a body and a tail, which add a correction to the image.

    The head sees only differences and the tail's bias cancels the rest, so flat areas pass
    unchanged whatever the weights. A colour student also learns how to interpolate chroma.
    """

    GAIN = 4.0  # differences of pixels are small; this brings the features near unit size

    def __init__(self, spec: ModelSpec, head: nn.Conv2d, body: nn.Module, tail: nn.Conv2d) -> None:
        super().__init__(spec)
        self.head, self.body, self.tail = head, body, tail
        tail.weight.detach().mul_(0.05)
        if spec.input == "rgb":
            self.chroma = nn.Parameter(torch.zeros(spec.scale**2, 1, 3, 3))

    @abstractmethod
    def add_body(self, graph: Graph) -> str:
        """Append the ops that follow "head". Returns the name of the one that the tail reads."""

    def correction(self, differences: bool = True) -> Graph:
        """The ops from "head" to "tail". Without `differences`, the head sees the image itself."""
        head = (
            residual.zero_sum(self.head.weight) if differences else self.head.weight
        ) * self.GAIN
        tail = self.tail.weight / self.GAIN
        if self.spec.input == "rgb":
            head = (head.movedim(1, 3) @ residual.RGB_TO_YCC.to(head)).movedim(3, 1)
            tail = (residual.YCC_TO_RGB.to(tail) @ tail.view(len(tail) // 3, 3, -1)).view_as(tail)
        graph: Graph = {"head": _conv("input", self.head)._replace(weight=head)}
        features = self.add_body(graph)
        return graph | {"tail": _conv(features, self.tail, relu=False)._replace(weight=tail)}

    def graph(self) -> Graph:
        scale = self.spec.scale
        if self.spec.input == "rgb":
            learned = residual.limit_shift(residual.zero_sum(self.chroma)[:, 0])
            skip = residual.colour_skip(residual.quadratic_kernels(scale).to(learned) + learned)
        else:
            skip = residual.nearest_skip(scale).to(self.tail.weight)
        whole = residual.with_ends(self.correction(), scale, residual.skip_conv(skip))
        return residual.cancel_flat_response(whole)


class Plain(Residual):
    """A chain of convolutions and ReLUs, which int8 interpreters run fastest."""

    def __init__(self, spec: ModelSpec) -> None:
        first, *middle, last = spec.kernels
        head = _layer(spec.image_channels, spec.channels, first)
        tail = _layer(spec.channels, spec.image_channels * spec.scale**2, last)
        super().__init__(spec, head, _near_identity(spec.channels, middle), tail)

    def add_body(self, graph: Graph) -> str:
        return _chain(graph, "body", self.body)


class UNet(Residual):
    """2x2 convolutions at two or more sizes, which see far enough to tell blocks from edges."""

    def __init__(self, spec: ModelSpec) -> None:
        widths, depths = spec.widths, [spec.depths[0] - 1, *spec.depths[1:]]  # less the head
        body = nn.ModuleDict()
        for level, (outer, inner) in enumerate(pairwise(widths)):
            body[f"encode{level}"] = _near_identity(outer, [2] * depths[level])
            body[f"down{level}"] = _layer(outer, inner, 2, stride=2)
            body[f"up{level}"] = _layer(inner, 4 * outer, 1, gain=0.25)
            body[f"decode{level}"] = _near_identity(outer, [2] * depths[-1 - level])
        body["middle"] = _near_identity(widths[-1], [2] * depths[len(widths) - 1])
        head = _layer(spec.image_channels, widths[0], 2)
        tail = _layer(widths[0], spec.image_channels * spec.scale**2, 2)
        super().__init__(spec, head, body, tail)

    def add_body(self, graph: Graph) -> str:
        levels, part, skips = range(len(self.spec.widths) - 1), self.body.get_submodule, []
        for level in levels:
            skips.append(_chain(graph, f"encode{level}_", part(f"encode{level}")))
            graph[f"down{level}"] = _conv(skips[-1], part(f"down{level}"))
        x = _chain(graph, "middle", part("middle"))
        cropped = self.spec.depths[len(levels)]  # what the level below lost, in its own pixels
        for level in reversed(levels):
            graph[f"up{level}"] = _conv(x, part(f"up{level}"), relu=False)
            graph[f"spread{level}"] = DepthToSpace(f"up{level}", 2)
            graph[f"crop{level}"] = Crop(skips[level], cropped)
            graph[f"merge{level}"] = Add(f"crop{level}", f"spread{level}", relu=True)
            x = _chain(graph, f"decode{level}_", part(f"decode{level}"))
            cropped = self.spec.depths[level] + 2 * cropped + self.spec.depths[-1 - level]
        return x


class Vdsr(Residual):
    """After VDSR (Kim, Lee and Lee, CVPR 2016): enlarge first, then work at the output's size.

    The head does the enlarging, and the tail's stride gathers the correction into phases.
    """

    def __init__(self, spec: ModelSpec) -> None:
        first, *middle, last = spec.kernels
        scale, colours = spec.scale, spec.image_channels
        head = _layer(colours, spec.channels * scale**2, first | 1)
        size = scale + last - 1 + (first + 1) % 2
        tail = _layer(spec.channels, colours * scale**2, size, stride=scale)
        super().__init__(spec, head, _near_identity(spec.channels, middle), tail)

    def add_body(self, graph: Graph) -> str:
        scale = self.spec.scale
        graph["enlarged"] = DepthToSpace("head", scale)
        x = _chain(graph, "body", self.body)
        lost = int(geometry(graph)[x].lost) + self.tail.kernel_size[0] - scale
        graph["features"] = Crop(x, -(lost // 2) % scale)  # to a whole number of input pixels
        return "features"


class Fsrcnn(Student):
    """FSRCNN (Dong, Loy and Tang, ECCV 2016), the student of the PISR paper."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        scale = spec.scale
        shapes = [(1, 56, 5), (56, 12, 1), *[(12, 12, 3)] * 4, (12, 56, 1)]
        self.convs = nn.ModuleList(nn.Conv2d(*shape) for shape in shapes)
        self.slopes = nn.ParameterList(torch.full((outputs,), 0.25) for _, outputs, _ in shapes)
        self.tail = nn.ConvTranspose2d(56, 1, 9, scale, padding=4, output_padding=scale - 1)
        for conv in self.convs:
            nn.init.kaiming_normal_(conv.get_parameter("weight"), a=0.25)
            nn.init.zeros_(conv.get_parameter("bias"))
        nn.init.normal_(self.tail.weight, std=0.001)
        head, *body = (conv.get_parameter("weight").detach() for conv in self.convs)
        head.copy_(residual.zero_sum(head))
        for weight in body[1:-1]:
            weight.mul_(0.25)[..., 1, 1] += torch.eye(len(weight))
        if not spec.residual:
            self._start_as_interpolation()

    @torch.no_grad()
    def _start_as_interpolation(self) -> None:
        """Channel 0 carries the image to a bilinear tail. The others start on its differences."""
        head, *body = (conv.get_parameter("weight") for conv in self.convs)
        for weight in body:
            weight[:, 0] = 0
        for weight in (head, *body):
            weight[0] = 0
            weight[0, 0, weight.shape[-1] // 2, weight.shape[-1] // 2] = 1
        offsets = torch.arange(-4, 5) - (self.spec.scale - 1) / 2
        taps = (1 - offsets.abs() / self.spec.scale).clamp(min=0)
        for phase in range(self.spec.scale):  # at x4, the kernel is a tap too short for one phase
            taps[phase :: self.spec.scale] /= taps[phase :: self.spec.scale].sum()
        self.tail.weight[0, 0] = torch.outer(taps, taps)
        nn.init.zeros_(self.tail.get_parameter("bias"))

    def _tail_as_convolution(self, x: str) -> Conv:
        """The transposed convolution, exactly, as one kernel for each output phase."""
        scale = self.spec.scale
        halo = (scale + 3) // scale
        # Output scale * i + phase reads input i + offset through tap phase + 4 - scale * offset.
        taps = torch.arange(scale)[:, None] + 4 - scale * torch.arange(-halo, halo + 1) + 9
        padded = F.pad(self.tail.weight[:, 0], (9,) * 4)
        kernels = padded[:, taps[:, None, :, None], taps[None, :, None, :]]  # (56, s, s, k, k)
        weight = kernels.flatten(1, 2).transpose(0, 1).contiguous()
        return Conv(x, weight, self.tail.get_parameter("bias").repeat(scale**2))

    def graph(self) -> Graph:
        graph: Graph = {}
        x = "input"
        for index, (layer, slope) in enumerate(zip(self.convs, self.slopes, strict=True)):
            name = f"body{index - 1}" if index else "head"
            graph[name], x = _conv(x, layer, relu=False)._replace(slope=slope), name
        graph["tail"], scale = self._tail_as_convolution(x), self.spec.scale
        if not self.spec.residual:
            return residual.with_ends(graph, scale)
        head = convs(graph)["head"]
        graph["head"] = head._replace(weight=residual.zero_sum(head.weight) * Residual.GAIN)
        skip = residual.skip_conv(residual.nearest_skip(scale).to(head.weight))
        return residual.cancel_flat_response(residual.with_ends(graph, scale, skip))


FAMILIES: dict[str, type[Plain | UNet | Vdsr | Fsrcnn]] = {
    "plain": Plain,
    "unet": UNet,
    "vdsr": Vdsr,
    "fsrcnn": Fsrcnn,
}


def make_student(spec: ModelSpec) -> Student:
    return FAMILIES[spec.family](spec)
