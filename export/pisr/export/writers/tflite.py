"""Write a graph as a TFLite flatbuffer, with LiteRT's own schema classes."""

from collections.abc import Sequence
from math import prod
from typing import Any, assert_never

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor

from pisr.export.flatbuffer import finish, make
from pisr.export.formats import Precision
from pisr.export.settings import Size
from pisr.export.writers.padding import alignment_padding, input_halos
from pisr.networks.graph import ACTIVATION_SCALE, Add, Conv, Crop, DepthToSpace, Graph
from pisr.networks.quantization import integers
from pisr.runtime.arrays import Array
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo

_NOMINAL_SIDE = 32  # the size that an any-size file has until it is resized
_MAX_ELEMENTS = 2**31 - 1
_ROWS, _COLUMNS = 1, 2
# The first version of each operator that has an int8 kernel.
_INT8_VERSIONS = {
    "CONV_2D": 3,
    "ADD": 2,
    "CONCATENATION": 2,
    "DEPTH_TO_SPACE": 2,
    "STRIDED_SLICE": 2,
    "QUANTIZE": 1,
}


def _quantization(scales: Sequence[float], zero_point: int) -> Any:
    return make("QuantizationParameters", scale=list(scales), zeroPoint=[zero_point] * len(scales))


def _fused(relu: bool) -> int:
    return int(schema.ActivationFunctionType.RELU if relu else schema.ActivationFunctionType.NONE)


class _Builder:
    """Tensors are indices. Activations are NHWC."""

    def __init__(self, precision: Precision, any_size: bool) -> None:
        self.precision, self.any_size, self.int8 = precision, any_size, precision == "int8"
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.buffers = [make("Buffer")]
        self.codes: dict[str, int] = {}

    def _tensor(self, dtype: str, **fields: Any) -> int:
        if prod(fields["shape"]) > _MAX_ELEMENTS:
            raise PisrError(
                "at this size a layer would hold over 2^31 values, the most that LiteRT can; "
                "give a smaller --size, which pisr runs in tiles"
            )
        kind = getattr(schema.TensorType, dtype.upper())
        self.tensors.append(make("Tensor", name=f"t{len(self.tensors)}", type=kind, **fields))
        return len(self.tensors) - 1

    def shape(self, x: int) -> list[int]:
        return list(self.tensors[x].shape)

    def activation(self, shape: list[int], zero_point: int = -128, dtype: str = "int8") -> int:
        return self._tensor(
            dtype if self.int8 else "float32",
            shape=shape,
            shapeSignature=[1, -1, -1, shape[3]] if self.any_size else None,
            quantization=_quantization([ACTIVATION_SCALE], zero_point) if self.int8 else None,
        )

    def _like(self, x: int, shape: list[int]) -> int:
        """An activation for values that are only moved from `x`."""
        return self.activation(shape, self.tensors[x].quantization.zeroPoint[0] if self.int8 else 0)

    def constant(self, values: Array, scales: Sequence[float] = (), zero_point: int = 0) -> int:
        self.buffers.append(make("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        return self._tensor(
            values.dtype.name,
            shape=list(values.shape),
            buffer=len(self.buffers) - 1,
            quantization=_quantization(scales, zero_point) if scales else None,
        )

    def _float_constant(self, tensor: Tensor) -> int:
        values = tensor.numpy(force=True)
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

    def slice(self, x: int, parts: dict[int, tuple[int, int]]) -> int:
        """`parts` has (begin, end) by axis. They count as Python's do, but an end of 0 is open."""
        if not any(map(any, parts.values())):
            return x
        shape, bounds = self.shape(x), np.zeros((2, 4), np.int32)
        for axis, (begin, end) in parts.items():
            shape[axis], bounds[:, axis] = (
                len(range(shape[axis])[begin : end or None]),
                (begin, end),
            )
        begin_mask, end_mask = ((bounds == 0) @ (1, 2, 4, 8)).tolist()
        return self.operator(
            "STRIDED_SLICE",
            [x, *map(self.constant, (*bounds, np.ones(4, np.int32)))],
            self._like(x, shape),
            "StridedSliceOptions",
            beginMask=begin_mask,
            endMask=end_mask,
        )

    def _join(self, parts: list[int], axis: int) -> int:
        shape = self.shape(parts[0])
        shape[axis] = sum(self.shape(part)[axis] for part in parts)
        joined = self.activation(shape)
        return self.operator("CONCATENATION", parts, joined, "ConcatenationOptions", axis=axis)

    def pad(self, x: int, counts: Size, both_sides: bool = True, padded: int = 0) -> int:
        """Repeat the edges of an image, to which `padded` pixels have been added already.

        XNNPACK has no such padding, but it has slices and concatenation. Each round copies all that
        equals the edge so far, since on a GPU every operator is a shader to compile and start.
        """
        for axis, count in zip((_COLUMNS, _ROWS), counts, strict=True):
            added = 0
            while step := min(count - added, padded + added + 1):
                before = [self.slice(x, {axis: (0, step)})] if both_sides else []
                x = self._join([*before, x, self.slice(x, {axis: (-step, 0)})], axis)
                added += step
        return x

    def conv(self, x: int, op: Conv) -> int:
        if op.quant is None:
            weight, bias = map(self._float_constant, (op.weight.permute(0, 2, 3, 1), op.bias))
        else:
            (weights, biases), scales = integers(op), op.quant.weight_scale
            weight = self.constant(weights.permute(0, 2, 3, 1).numpy(), scales.tolist())
            bias = self.constant(biases.numpy(), (scales * ACTIVATION_SCALE).tolist())
        height, width = ((side - op.size) // op.stride + 1 for side in self.shape(x)[1:3])
        shape = [1, height, width, len(op.weight)]
        x = self.operator(
            "CONV_2D",
            [x, weight, bias],
            self.activation(shape, op.quant.zero_point if op.quant else 0),
            "Conv2DOptions",
            padding=schema.Padding.VALID,
            strideH=op.stride,
            strideW=op.stride,
            fusedActivationFunction=_fused(op.relu),
        )
        if op.slope is None:
            return x
        slope = self._float_constant(op.slope.reshape(1, 1, -1))
        return self.operator("PRELU", [x, slope], self.activation(shape))

    def add(self, x: int, y: int, relu: bool) -> int:
        total = self.activation(self.shape(x))
        return self.operator(
            "ADD", [x, y], total, "AddOptions", fusedActivationFunction=_fused(relu)
        )

    def depth_to_space(self, x: int, block: int) -> int:
        _, height, width, channels = self.shape(x)
        spread = self._like(x, [1, height * block, width * block, channels // block**2])
        return self.operator("DEPTH_TO_SPACE", [x], spread, "DepthToSpaceOptions", blockSize=block)

    def model(self, source: int, result: int) -> Any:
        versions = _INT8_VERSIONS if self.int8 else {"DEQUANTIZE": 3}
        codes = {name: getattr(schema.BuiltinOperator, name) for name in self.codes}
        operator_codes = [
            make(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                version=versions.get(name, 1),
            )
            for name, code in codes.items()
        ]
        subgraph = make(
            "SubGraph",
            tensors=self.tensors,
            operators=self.operators,
            inputs=[source],
            outputs=[result],
        )
        return make(
            "Model",
            version=3,
            description="pisr",
            operatorCodes=operator_codes,
            subgraphs=[subgraph],
            buffers=self.buffers,
        )


def write_tflite(
    graph: Graph, info: ModelInfo, precision: Precision, size: Size | None = None
) -> bytes:
    """`graph` must be in int8 if, and only if, `precision` is."""
    builder, extra = _Builder(precision, any_size=size is None), alignment_padding(graph, size)
    width, height = size or (_NOMINAL_SIDE, _NOMINAL_SIDE)
    source = image = builder.activation([1, height, width, info.channels], 0, "uint8")
    if builder.int8:
        image = builder.operator("QUANTIZE", [source], builder.activation(builder.shape(source)))

    image, padded, values = builder.pad(image, extra, both_sides=False), 0, {}
    for name, halo in sorted(input_halos(graph).items(), key=lambda item: item[1]):
        image = values[name] = builder.pad(image, (halo - padded,) * 2, padded=padded)
        padded = halo
    for name, op in graph.items():
        if name in values:
            continue
        x = values[op.x]
        match op:
            case Conv():
                values[name] = builder.conv(x, op)
            case Add():
                values[name] = builder.add(x, values[op.y], op.relu)
            case Crop(pixels=pixels):
                values[name] = builder.slice(x, dict.fromkeys((_ROWS, _COLUMNS), (pixels, -pixels)))
            case DepthToSpace():
                values[name] = builder.depth_to_space(x, op.block)
            case _:
                assert_never(op)
    columns, rows = ((0, -more * info.scale) for more in extra)
    y = builder.slice(values["output"], {_ROWS: rows, _COLUMNS: columns})

    result = builder.activation(builder.shape(y), 0, "uint8")
    if not builder.int8:  # a clamp from 0 to 1, in the two steps that XNNPACK knows
        y = builder.operator("RELU", [y], builder.activation(builder.shape(y)))
    builder.operator("QUANTIZE" if builder.int8 else "RELU_N1_TO_1", [y], result)
    return finish(builder.model(source, result), info)
