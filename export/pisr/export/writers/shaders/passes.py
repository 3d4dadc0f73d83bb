"""Split a graph into passes, each of which keeps one value in a texture for later ones to read."""

from collections import Counter
from fractions import Fraction
from math import lcm
from typing import NamedTuple, assert_never

from pisr.networks import graph as ops
from pisr.networks.graph import Add, Conv, Crop, DepthToSpace, Graph
from pisr.runtime.errors import PisrError

MAX_WEIGHTS = 250_000  # each is a constant in the source, which a driver compiles at every start


class Value(NamedTuple):
    """A value that is kept in a texture, four channels to a texel."""

    name: str
    channels: int
    resolution: Fraction  # its side is `resolution` times the image's, plus `extra`
    extra: int
    block: int = 1  # after a depth-to-space, each pixel of a square this wide has its own weights
    slot: int = 0  # values that are never needed together share a slot, and so a texture

    @property
    def groups(self) -> int:
        return -(-self.channels // 4)


def channel_counts(graph: Graph) -> dict[str, int]:
    counts = {"input": ops.channels(graph)}
    for name, op in graph.items():
        match op:
            case Conv():
                counts[name] = len(op.weight)
            case DepthToSpace():
                counts[name] = counts[op.x] // op.block**2
            case Add() | Crop():
                counts[name] = counts[op.x]
            case _:
                assert_never(op)
    return counts


def _recomputes_input(graph: Graph, op: Conv) -> bool:
    """Whether working out `op`'s input afresh at each tap costs less than a pass for it.

    It does if each output has a single tap, or if that input is a light first layer.
    """
    if op.weight.flatten(1).count_nonzero(1).max() <= 1:
        return True
    first = graph.get(op.x)
    if not isinstance(first, Conv) or not ops.reads_image(graph, first):
        return False
    return first.weight.numel() * op.size**2 <= op.weight.numel()


def _kept(graph: Graph) -> set[str]:
    """The values that are read more than once. A pass works out all others as it needs them."""
    reads = Counter({"input": 2, "output": 2})
    for name, op in reversed(graph.items()):
        if isinstance(op, Conv):
            times = 1 if _recomputes_input(graph, op) else 2
        else:
            times = reads[name] if isinstance(op, Crop) else 1
        reads.update(dict.fromkeys(ops.sources(op), times))
    return {name for name in reads if reads[name] > 1 and not isinstance(graph.get(name), Crop)}


def plan(graph: Graph) -> dict[str, Value]:
    """The image, as "input", and then the result of each pass, in running order."""
    if (weights := sum(op.weight.numel() for op in ops.convs(graph).values())) > MAX_WEIGHTS:
        raise PisrError(
            f"this model has {weights:,} weights, and a shader holds at most {MAX_WEIGHTS:,}; "
            "choose a smaller model, or export it as tflite"
        )
    kept, counts, geometry = _kept(graph), channel_counts(graph), ops.geometry(graph)
    blocks, inputs = {"input": 1}, {"input": set[str]()}
    for name, op in graph.items():
        block = lcm(*(1 if x in kept else blocks[x] for x in ops.sources(op)))
        blocks[name] = block * op.block if isinstance(op, DepthToSpace) else block
        inputs[name] = {y for x in ops.sources(op) for y in ({x} if x in kept else inputs[x])}
    order = [name for name in inputs if name in kept]
    values: dict[str, Value] = {}
    for index, name in enumerate(order):
        needed = set[str]().union(*(inputs[later] for later in order[index:]))
        taken = {value.slot for value in values.values() if value.name in needed}
        resolution, lost = geometry[name]
        extra = int(2 * ops.halo(graph) * resolution - lost)
        slot = min(set(range(len(taken) + 1)) - taken)
        values[name] = Value(name, counts[name], resolution, extra, blocks[name], slot)
    return values
