"""Write a graph as ONNX: NCHW float32 from 0 to 1, with int8 as quantize-dequantize pairs."""

from typing import Any, assert_never

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper
from torch import Tensor

from pisr.export.settings import Size
from pisr.export.writers.padding import alignment_padding, input_halos
from pisr.networks.graph import ACTIVATION_SCALE, Add, Conv, Crop, DepthToSpace, Graph, convs
from pisr.networks.quantization import integers
from pisr.runtime import metadata

_OPSET, _IR_VERSION = 13, 7  # the oldest with per-channel quantization


class _Builder:
    """Tensors are names."""

    def __init__(self, int8: bool) -> None:
        self.int8 = int8
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.zero_points: dict[str, int] = {}

    def constant(self, values: ArrayLike) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def activation(self, x: str, relu: bool = False, zero_point: int = -128) -> str:
        """In int8, saturation is the ReLU."""
        if not self.int8:
            return self.node("Relu", x) if relu else x
        # Unsigned, which is what ONNX Runtime's fast kernels take.
        grid = (
            self.constant(np.float32(ACTIVATION_SCALE)),
            self.constant(np.uint8(zero_point + 128)),
        )
        x = self.node("DequantizeLinear", self.node("QuantizeLinear", x, *grid), *grid)
        self.zero_points[x] = zero_point
        return x

    def moved(self, x: str, source: str) -> str:
        """`x` holds only values of `source`. Saying so lets ONNX Runtime move them in int8."""
        return self.activation(x, zero_point=self.zero_points[source]) if self.int8 else x

    def stored(self, whole: Tensor, scales: Tensor) -> str:
        parts = whole, scales, whole.new_zeros(len(whole))
        return self.node("DequantizeLinear", *(self.constant(p.numpy()) for p in parts), axis=0)

    def padded_input(self, halo: int, extra: Size) -> str:
        pads = [0, 0, halo, halo, 0, 0, halo + extra[1], halo + extra[0]]
        if not any(pads):
            return self.activation("input")
        return self.activation(self.node("Pad", "input", self.constant(pads), mode="edge"))

    def slice(self, x: str, starts: list[int], ends: list[int]) -> str:
        return self.node("Slice", x, *map(self.constant, (starts, ends, [2, 3])))

    def crop(self, x: str, pixels: int) -> str:
        return self.moved(self.slice(x, [pixels] * 2, [-pixels] * 2), x) if pixels else x

    def conv(self, x: str, op: Conv) -> str:
        if op.quant is None:
            weight, bias = (
                self.constant(op.weight.numpy(force=True)),
                self.constant(op.bias.numpy(force=True)),
            )
        else:
            weights, biases = integers(op)
            weight = self.stored(weights, op.quant.weight_scale)
            bias = self.stored(biases, op.quant.weight_scale * ACTIVATION_SCALE)
        x = self.node("Conv", x, weight, bias, kernel_shape=[op.size] * 2, strides=[op.stride] * 2)
        if op.slope is not None:
            return self.node(
                "PRelu", x, self.constant(op.slope.numpy(force=True).reshape(-1, 1, 1))
            )
        return self.activation(x, op.relu, op.quant.zero_point if op.quant else -128)


def write_onnx(graph: Graph, info: metadata.ModelInfo, size: Size | None = None) -> bytes:
    builder = _Builder(int8=convs(graph)["tail"].quant is not None)
    extra = alignment_padding(graph, size)
    values = {name: builder.padded_input(halo, extra) for name, halo in input_halos(graph).items()}
    for name, op in graph.items():
        if name in values:
            continue
        x = values[op.x]
        match op:
            case Conv():
                values[name] = builder.conv(x, op)
            case Add():
                values[name] = builder.activation(builder.node("Add", x, values[op.y]), op.relu)
            case Crop():
                values[name] = builder.crop(x, op.pixels)
            case DepthToSpace():
                spread = builder.node("DepthToSpace", x, blocksize=op.block, mode="DCR")
                values[name] = spread if name == "output" else builder.moved(spread, x)
            case _:
                assert_never(op)
    y = values["output"]
    if size and any(extra):
        y = builder.slice(y, [0, 0], [side * info.scale for side in reversed(size)])
    builder.node("Clip", y, builder.constant(np.float32(0)), builder.constant(np.float32(1)))
    builder.nodes[-1].output[0] = "output"

    def image(name: str, scale: int) -> list[onnx.ValueInfoProto]:
        sides: list[int | str] = [f"{name}_height", f"{name}_width"]
        if size is not None:
            sides = [side * scale for side in reversed(size)]
        shape = [1, info.channels, *sides]
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]

    ends = image("input", 1), image("output", info.scale)
    model = helper.make_model(
        helper.make_graph(builder.nodes, "pisr", *ends, builder.constants),
        producer_name="pisr",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(model, {metadata.KEY: info.to_json()})
    onnx.checker.check_model(model)
    return metadata.with_checksum(model.SerializeToString())
