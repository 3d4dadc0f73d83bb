"""The GLSL of a pass. It is valid from GLSL 3.30 and GLSL ES 3.00 on."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, product
from typing import assert_never

import torch.nn.functional as F
from torch import Tensor

from pisr.export.writers.shaders.passes import Value, channel_counts
from pisr.networks.graph import Add, Conv, Crop, DepthToSpace, Graph

# fetch(value, pixel, group) gives the GLSL for four channels of a value, at an ivec2 expression.
Fetch = Callable[[Value, str, int], str]
Sample = tuple[int, int, int]  # row, column and channel, from the corner of a block


def _numbers(values: Tensor) -> str:
    return ",".join(f"{value:.7g}" for value in values.flatten().tolist())


def _rows(values: Tensor, group: int) -> Tensor:
    """A matrix's rows from 4 * `group`, four of them. Those past its end are zero."""
    rows = values[4 * group : 4 * group + 4]
    return F.pad(rows, (0, 0, 0, 4 - len(rows)))


def _vec4(scalars: Sequence[str]) -> str:
    whole = scalars[0].removesuffix(".x")
    if list(scalars) == [f"{whole}.{lane}" for lane in "xyzw"]:
        return whole
    return f"vec4({', '.join([*scalars, '0.0', '0.0', '0.0'][:4])})"


def _to_int8(variable: str, zero_point: int) -> str:
    low, high = (float(end - zero_point) for end in (-128, 127))
    return f"clamp(floor({variable} * 255.0 + 0.5), {low}, {high}) * (1.0 / 255.0)"


def texels(value: Value) -> list[list[Sample]]:
    """How one block of a value fills texels: pixel by pixel, but four pixels of luma to each."""
    pixels = list(product(range(value.block), repeat=2))
    if value.name == "output" and value.channels == 1:
        return [[(y, x, 0) for y, x in pixels[i : i + 4]] for i in range(0, len(pixels), 4)]
    return [texel(value, y, x, group) for y, x in pixels for group in range(value.groups)]


def texel(value: Value, y: int, x: int, group: int) -> list[Sample]:
    return [(y, x, c) for c in range(4 * group, min(4 * group + 4, value.channels))]


class Cell:
    """The statements that work out one block of `target`, whose position is in `ivec2 cell`.

    Only what `vec4` is asked for is computed, and nothing is fetched or computed twice.
    """

    def __init__(self, graph: Graph, values: dict[str, Value], target: Value, fetch: Fetch) -> None:
        self.lines: list[str] = []
        self._graph, self._values, self._target, self._fetch = graph, values, target, fetch
        self._counts = channel_counts(graph)
        self._variables: dict[tuple[str, int, int, int], str] = {}

    def vec4(self, samples: Iterable[Sample]) -> str:
        """An expression for up to four of the target's samples."""
        return _vec4([self._scalar(self._target.name, *sample) for sample in samples])

    def _is_fetched(self, name: str) -> bool:
        return name in self._values and name != self._target.name

    def _scalar(self, name: str, y: int, x: int, channel: int) -> str:
        op = None if self._is_fetched(name) else self._graph[name]
        if isinstance(op, Crop):
            return self._scalar(op.x, y + op.pixels, x + op.pixels, channel)
        if isinstance(op, DepthToSpace):
            phase = y % op.block * op.block + x % op.block
            channel += phase * self._counts[name]
            return self._scalar(op.x, y // op.block, x // op.block, channel)
        key = name, y, x, channel // 4
        if key not in self._variables:
            match op:
                case None:
                    expression = self._fetched(*key)
                case Conv():
                    expression = self._convolved(op, *key[1:])
                case Add():
                    expression = self._added(op, *key[1:])
                case _:
                    assert_never(op)
            self._variables[key] = self._declare(expression)
        return f"{self._variables[key]}.{'xyzw'[channel % 4]}"

    def _declare(self, expression: str) -> str:
        variable = f"v{len(self.lines)}"
        self.lines.append(f"vec4 {variable} = {expression};")
        return variable

    def _fetched(self, name: str, y: int, x: int, group: int) -> str:
        value = self._values[name]
        step = self._target.block * value.resolution / self._target.resolution
        return self._fetch(value, f"cell * {step} + ivec2({x}, {y})", group)

    def _convolved(self, op: Conv, y: int, x: int, group: int) -> str:
        taps = product(range(op.size), range(op.size), range(self._counts[op.x]))
        columns = _rows(op.weight.permute(0, 2, 3, 1).flatten(1), group).T  # as GLSL lists them
        used = columns.any(1)
        inputs = [
            self._scalar(op.x, y * op.stride + dy, x * op.stride + dx, channel)
            for dy, dx, channel in compress(taps, used.tolist())
        ]
        total = self._declare(f"vec4({_numbers(_rows(op.bias[:, None], group))})")
        for start in range(0, len(inputs), 4):
            matrix = _numbers(_rows(columns[used], start // 4))
            self.lines.append(f"{total} += mat4({matrix}) * {_vec4(inputs[start : start + 4])};")
        if op.quant is not None:
            return _to_int8(total, op.quant.zero_point)
        if op.slope is not None:
            slope = _numbers(_rows(op.slope[:, None], group))
            return f"max({total}, 0.0) + vec4({slope}) * min({total}, 0.0)"
        return f"max({total}, 0.0)" if op.relu else total

    def _added(self, op: Add, y: int, x: int, group: int) -> str:
        channels = range(4 * group, min(4 * group + 4, self._counts[op.x]))
        total = " + ".join(
            _vec4([self._scalar(name, y, x, channel) for channel in channels])
            for name in (op.x, op.y)
        )
        if op.int8:
            return f"clamp({total}, 0.0, 1.0)"
        return f"max({total}, 0.0)" if op.relu else total
