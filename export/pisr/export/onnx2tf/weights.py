"""Prepare an ONNX network's weights, so that a plain int8 conversion loses less."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pisr.networks.rounding import channel_ranges, round_keeping_sums
from pisr.runtime.arrays import Array, Pixels
from pisr.runtime.backends import OnnxBackend

Link = tuple[onnx.NodeProto, str, onnx.NodeProto]  # a Conv, its activation's output, the next Conv


def _links(graph: onnx.GraphProto) -> list[Link]:
    """Conv, ReLU or PReLU, Conv: where scaling a channel up and then down changes nothing."""
    uses = Counter([*(name for node in graph.node for name in node.input), graph.output[0].name])
    own = {constant.name for constant in graph.initializer if uses[constant.name] == 1}
    convs = [
        node
        for node in graph.node
        if node.op_type == "Conv"
        and own.issuperset(node.input[1:])
        and all(attribute.i == 1 for attribute in node.attribute if attribute.name == "group")
    ]
    writers, readers = {c.output[0]: c for c in convs}, {c.input[0]: c for c in convs}
    return [
        (writers[node.input[0]], node.output[0], readers[node.output[0]])
        for node in graph.node
        if node.op_type in ("Relu", "PRelu", "LeakyRelu")
        and node.input[0] in writers
        and node.output[0] in readers
        and uses[node.input[0]] == uses[node.output[0]] == 1
    ]


def _lift_constants(graph: onnx.GraphProto) -> None:
    """Weights may be stored as nodes; make them initializers."""
    for node in [
        n for n in graph.node if n.op_type == "Constant" and n.attribute[0].name == "value"
    ]:
        values = numpy_helper.to_array(node.attribute[0].t)
        graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        graph.node.remove(node)


def _equalise(model: onnx.ModelProto, patches: Sequence[Pixels]) -> None:
    """Give a layer's channels one range, since they share a quantization scale."""
    graph, links = model.graph, _links(model.graph)
    graph.output.extend(helper.make_empty_tensor_value_info(name) for _, name, _ in links)
    backend, seen = OnnxBackend(model.SerializeToString(), 1), []
    del graph.output[1:]
    for patch in patches:
        backend.run(patch)
        seen.append([np.abs(features).max((0, 2, 3)) for features in backend.outputs[1:]])
    constants = {constant.name: constant for constant in graph.initializer}

    def rescale(name: str, factors: Array, axis: int) -> None:
        values = numpy_helper.to_array(constants[name])
        scaled = (values.swapaxes(axis, -1) * factors).swapaxes(axis, -1)
        constants[name].CopyFrom(numpy_helper.from_array(scaled, name))

    for (first, _, second), ranges in zip(links, zip(*seen, strict=True), strict=True):
        peaks = channel_ranges(np.max(ranges, 0))
        for name in first.input[1:]:
            rescale(name, 1 / peaks, 0)
        rescale(second.input[1], peaks, 1)


def prepare_for_int8(model: onnx.ModelProto, patches: Sequence[Pixels]) -> None:
    _lift_constants(model.graph)
    _equalise(model, patches)
    # Round to the converter's own scales now, keeping each kernel's sum, which it would not.
    kernels = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    for constant in (each for each in model.graph.initializer if each.name in kernels):
        values = numpy_helper.to_array(constant)
        scale = np.maximum(np.abs(values).max((1, 2, 3), keepdims=True), 1e-9) / 127
        rounded = round_keeping_sums(values / scale) * scale
        constant.CopyFrom(numpy_helper.from_array(rounded, constant.name))
