"""Write a network as ONNX: NCHW float32 from 0 to 1, with int8 as quantise-dequantise pairs."""

from functools import reduce
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pisr.export.network import Network, integers
from pisr.networks.students import LEVEL, Layer, margin_of
from pisr.runtime import metadata

_OPSET, _IR_VERSION = 13, 7  # the oldest with per-channel quantisation


class _Graph:
    """Tensors are names."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: NDArray[Any] | np.generic) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def rounded(self, x: str, zero_point: int = -128) -> str:
        if not self.int8:
            return x
        # Unsigned, which is what ONNX Runtime's fast kernels take.
        grid = self.constant(np.float32(LEVEL)), self.constant(np.uint8(zero_point + 128))
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *grid), *grid)

    def stored(self, whole: NDArray[Any], steps: NDArray[np.float32]) -> str:
        parts = whole, steps, np.zeros(len(whole), whole.dtype)
        return self.node("DequantizeLinear", *map(self.constant, parts), axis=0)

    def extended_input(self, border: int) -> str:
        if not border:
            return self.rounded("input")
        pads = self.constant(np.array([0, 0, border, border] * 2, np.int64))
        return self.rounded(self.node("Pad", "input", pads, mode="edge"))

    def layer(self, x: str, layer: Layer) -> str:
        if layer.weight_step is None:
            weight, bias = self.constant(layer.weight.numpy()), self.constant(layer.bias.numpy())
        else:
            weights, biases = integers(layer)
            weight = self.stored(weights.numpy(), layer.weight_step.numpy())
            bias = self.stored(biases.numpy(), (layer.weight_step * LEVEL).numpy())
        x = self.node("Conv", x, weight, bias, kernel_shape=[layer.size] * 2)
        if layer.slope is not None:
            return self.node("PRelu", x, self.constant(layer.slope.numpy().reshape(-1, 1, 1)))
        if layer.relu and not self.int8:
            return self.node("Relu", x)
        return self.rounded(x, layer.zero_point)


def write_onnx(network: Network) -> bytes:
    graph, info = _Graph(network.precision == "int8"), network.info
    y, *others = (
        reduce(graph.layer, b, graph.extended_input(margin_of(b))) for b in network.branches
    )
    for other in others:
        y = graph.rounded(graph.node("Add", y, other))
    y = graph.node("DepthToSpace", y, blocksize=info.scale, mode="DCR")
    graph.node("Clip", y, graph.constant(np.float32(0)), graph.constant(np.float32(1)))
    graph.nodes[-1].output[0] = "output"

    def picture(name: str, scale: int) -> list[onnx.ValueInfoProto]:
        size: list[int | str] = [f"{name}_height", f"{name}_width"]
        if network.size is not None:
            size = [side * scale for side in reversed(network.size)]
        shape = [1, info.channels, *size]
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]

    ports = picture("input", 1), picture("output", info.scale)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "pisr", *ports, graph.constants),
        producer_name="pisr",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(model, {metadata.KEY: info.to_json()})
    onnx.checker.check_model(model)
    return metadata.with_checksum(model.SerializeToString())
