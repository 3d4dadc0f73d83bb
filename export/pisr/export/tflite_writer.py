"""Write a network as a TFLite flatbuffer, with LiteRT's own schema classes."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from pisr.export.network import Network, integers
from pisr.export.sealing import finish, make
from pisr.networks.students import LEVEL, Layer, margin_of

_NOMINAL_SIDE = 32  # the size that an any-size file has until it is resized
_MAX_JOINED = 4  # XNNPACK concatenates no more tensors than this
# The first version of each operator that has an int8 kernel.
_INT8_VERSIONS = {
    "CONV_2D": 3,
    "ADD": 2,
    "CONCATENATION": 2,
    "DEPTH_TO_SPACE": 2,
    "STRIDED_SLICE": 2,
    "QUANTIZE": 1,
}


def _quantization(steps: Sequence[float], zero_point: int) -> Any:
    return make("QuantizationParameters", scale=list(steps), zeroPoint=[zero_point] * len(steps))


class _Graph:
    """Tensors are indices. Activations are NHWC."""

    def __init__(self, network: Network) -> None:
        self.precision, self.any_size = network.precision, network.size is None
        self.int8 = network.precision == "int8"
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.buffers = [make("Buffer")]
        self.codes: dict[str, int] = {}

    def _tensor(self, dtype: str, **fields: Any) -> int:
        kind = getattr(schema.TensorType, dtype.upper())
        self.tensors.append(make("Tensor", name=f"t{len(self.tensors)}", type=kind, **fields))
        return len(self.tensors) - 1

    def shape(self, tensor: int) -> list[int]:
        return list(self.tensors[tensor].shape)

    def activation(self, shape: list[int], zero_point: int = -128, dtype: str = "int8") -> int:
        return self._tensor(
            dtype if self.int8 else "float32",
            shape=shape,
            shapeSignature=[1, -1, -1, shape[3]] if self.any_size else None,
            quantization=_quantization([LEVEL], zero_point) if self.int8 else None,
        )

    def constant(self, values: NDArray[Any], steps: Sequence[float] = ()) -> int:
        self.buffers.append(make("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        return self._tensor(
            values.dtype.name,
            shape=list(values.shape),
            buffer=len(self.buffers) - 1,
            quantization=_quantization(steps, 0) if steps else None,
        )

    def real_constant(self, values: NDArray[np.float32]) -> int:
        if self.precision == "float32":
            return self.constant(values)
        full = self._tensor("float32", shape=list(values.shape))
        return self.operator("DEQUANTIZE", [self.constant(values.astype(np.float16))], full)

    def operator(
        self, name: str, inputs: list[int], output: int, table: str = "", **options: Any
    ) -> int:
        code = self.codes.setdefault(name, len(self.codes))
        operator = make("Operator", opcodeIndex=code, inputs=inputs, outputs=[output])
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = make(table, **options)
        self.operators.append(operator)
        return output

    def _edge(self, x: int, axis: int, last: bool) -> int:
        """The first or last row or column, whatever the size."""
        shape, begin, end = self.shape(x), np.zeros(4, np.int32), np.zeros(4, np.int32)
        shape[axis], begin[axis], end[axis] = 1, -last, not last
        bounds = [self.constant(values) for values in (begin, end, np.ones(4, np.int32))]
        others = 0b1111 ^ (1 << axis)
        masks = {"beginMask": others, "endMask": 0b1111 if last else others}
        edge = self.activation(shape)
        return self.operator("STRIDED_SLICE", [x, *bounds], edge, "StridedSliceOptions", **masks)

    def _join(self, parts: list[int], axis: int) -> int:
        while len(parts) > 1:
            group, shape = parts[:_MAX_JOINED], self.shape(parts[0])
            shape[axis] = sum(self.shape(part)[axis] for part in group)
            joined = self.activation(shape)
            self.operator("CONCATENATION", group, joined, "ConcatenationOptions", axis=axis)
            parts = [joined, *parts[_MAX_JOINED:]]
        return parts[0]

    def extend(self, x: int, border: int) -> int:
        """Repeat the edges. XNNPACK has no such padding, but it has slices and concatenation."""
        for axis in (2, 1) if border else ():
            # A slice for each copy: the GPU delegate refuses to concatenate a tensor with itself.
            before, after = (
                self._join([self._edge(x, axis, last) for _ in range(border)], axis)
                for last in (False, True)
            )
            x = self._join([before, x, after], axis)
        return x

    def layer(self, x: int, layer: Layer) -> int:
        if layer.weight_step is None:
            weight = self.real_constant(layer.weight.permute(0, 2, 3, 1).numpy())
            bias = self.real_constant(layer.bias.numpy())
        else:
            weights, biases = integers(layer)
            weight = self.constant(weights.permute(0, 2, 3, 1).numpy(), layer.weight_step.tolist())
            bias = self.constant(biases.numpy(), (layer.weight_step * LEVEL).tolist())
        _, height, width, _ = self.shape(x)
        shape = [1, height - layer.size + 1, width - layer.size + 1, len(layer.weight)]
        activations = schema.ActivationFunctionType
        x = self.operator(
            "CONV_2D",
            [x, weight, bias],
            self.activation(shape, layer.zero_point),
            "Conv2DOptions",
            padding=schema.Padding.VALID,
            strideH=1,
            strideW=1,
            fusedActivationFunction=activations.RELU if layer.relu else activations.NONE,
        )
        if layer.slope is None:
            return x
        slope = self.real_constant(layer.slope.numpy().reshape(1, 1, -1))
        return self.operator("PRELU", [x, slope], self.activation(shape))

    def operator_codes(self) -> list[Any]:
        versions = _INT8_VERSIONS if self.int8 else {"DEQUANTIZE": 3}
        codes = {name: getattr(schema.BuiltinOperator, name) for name in self.codes}
        return [
            make(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                version=versions.get(name, 1),
            )
            for name, code in codes.items()
        ]


def write_tflite(network: Network) -> bytes:
    graph, scale, channels = _Graph(network), network.info.scale, network.info.channels
    width, height = network.size or (_NOMINAL_SIDE, _NOMINAL_SIDE)
    source = x = graph.activation([1, height, width, channels], zero_point=0, dtype="uint8")
    if graph.int8:
        x = graph.operator("QUANTIZE", [x], graph.activation(graph.shape(x)))

    y, *others = (reduce(graph.layer, b, graph.extend(x, margin_of(b))) for b in network.branches)
    for other in others:
        y = graph.operator("ADD", [y, other], graph.activation(graph.shape(y)), "AddOptions")
    shape = [1, height * scale, width * scale, channels]
    y = graph.operator(
        "DEPTH_TO_SPACE", [y], graph.activation(shape), "DepthToSpaceOptions", blockSize=scale
    )
    last = graph.activation(shape, zero_point=0, dtype="uint8")
    if not graph.int8:  # a clamp from 0 to 1, in the two steps that XNNPACK knows
        y = graph.operator("RELU", [y], graph.activation(shape))
    graph.operator("QUANTIZE" if graph.int8 else "RELU_N1_TO_1", [y], last)

    subgraph = make(
        "SubGraph",
        tensors=graph.tensors,
        operators=graph.operators,
        inputs=[source],
        outputs=[last],
    )
    model = make(
        "Model",
        version=3,
        description="pisr",
        operatorCodes=graph.operator_codes(),
        subgraphs=[subgraph],
        buffers=graph.buffers,
    )
    return finish(model, network.info)
