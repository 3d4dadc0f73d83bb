"""What is inside a model file: its layers, their multiply-accumulates and their times."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from pisr.benchmarks.timing import in_turns
from pisr.export.flatbuffer import serialise
from pisr.runtime.backends import is_tflite

_TIMED = ("CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "DEPTH_TO_SPACE", "PRELU", "QUANTIZE")
_NAMES = {getattr(schema.BuiltinOperator, name): name for name in (*_TIMED, "TRANSPOSE_CONV")}


@dataclass(frozen=True)
class LayerCost:
    name: str
    macs: int
    median_ms: float


class _Operator(NamedTuple):
    name: str
    inputs: list[int]
    outputs: list[int]


def _operators(
    content: bytes, height: int, width: int
) -> tuple[list[_Operator], dict[int, list[int]]]:
    """A TFLite file's operators, and every tensor's shape, for this input size."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    (source,) = interpreter.get_input_details()
    _, first, _, last = source["shape"]
    shape = [1, height, width, last] if last in (1, 3) else [1, first, height, width]
    interpreter.resize_tensor_input(source["index"], shape)
    interpreter.allocate_tensors()
    shapes = {
        tensor["index"]: tensor["shape"].tolist() for tensor in interpreter.get_tensor_details()
    }
    model = schema.ModelT.InitFromPackedBuf(content)
    # Old files state only the deprecated code.
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    operators = [
        _Operator(_NAMES.get(codes[op.opcodeIndex], ""), list(op.inputs), list(op.outputs))
        for op in model.subgraphs[0].operators
    ]
    return operators, shapes


def _tflite_macs(operator: _Operator, shapes: dict[int, list[int]]) -> int:
    name, inputs, outputs = operator
    if name not in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"):
        return 0
    grid = inputs[2] if name == "TRANSPOSE_CONV" else outputs[0]
    return prod(shapes[grid][:3]) * prod(shapes[inputs[1]])


def _onnx_macs(content: bytes, height: int, width: int) -> int | None:
    import onnx

    model = onnx.load_from_string(content)
    dims = model.graph.input[0].type.tensor_type.shape.dim
    sides = dims[1:3] if dims[3].dim_value in (1, 3) else dims[2:]
    dims[0].dim_value, sides[0].dim_value, sides[1].dim_value = 1, height, width
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {constant.name: list(constant.dims) for constant in graph.initializer}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        shapes[value.name] = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    counts = [
        prod(shapes.get((node.output if node.op_type == "Conv" else node.input)[0], [0] * 4)[2:])
        * prod(shapes.get(node.input[1], [0]))
        for node in graph.node
        if node.op_type in ("Conv", "ConvTranspose")
    ]
    return sum(counts) if all(counts) else None


def count_macs(path: Path, height: int, width: int) -> int | None:
    """For one frame. An ONNX file needs the onnx package, and shapes that can be inferred."""
    content = path.read_bytes()
    if not is_tflite(content):
        return _onnx_macs(content, height, width) if find_spec("onnx") else None
    operators, shapes = _operators(content, height, width)
    return sum(_tflite_macs(operator, shapes) for operator in operators)


def _alone(content: bytes, index: int, shapes: dict[int, list[int]]) -> Callable[[], object]:
    """One operator, as a model of its own."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    operator = graph.operators[index]
    graph.operators, graph.outputs, model.signatureDefs = [operator], operator.outputs, None
    stored = [buffer.data is not None for buffer in model.buffers]
    graph.inputs = [i for i in operator.inputs if i >= 0 and not stored[graph.tensors[i].buffer]]
    for tensor in [*graph.inputs, *graph.outputs]:
        graph.tensors[tensor].shape = shapes[tensor]
    interpreter = Interpreter(model_content=serialise(model), num_threads=1)
    interpreter.allocate_tensors()
    for source in interpreter.get_input_details():
        interpreter.set_tensor(source["index"], np.ones(source["shape"], source["dtype"]))
    invoke: Callable[[], object] = interpreter.invoke
    return invoke


def layer_costs(content: bytes, height: int, width: int) -> list[LayerCost]:
    """Each arithmetic layer of a TFLite file, timed alone on one thread of this machine."""
    operators, shapes = _operators(content, height, width)
    costs = []
    for index, operator in enumerate(operators):
        if operator.name not in _TIMED:
            continue
        name, macs = operator.name, _tflite_macs(operator, shapes)
        if macs:
            _, rows, columns, _ = shapes[operator.inputs[1]]
            inputs, outputs = shapes[operator.inputs[0]][3], shapes[operator.outputs[0]][3]
            name += f" {rows}x{columns}, {inputs} to {outputs}"
        timing = in_turns({name: _alone(content, index, shapes)}, 7)[name]
        costs.append(LayerCost(name, macs, timing.median_ms))
    return costs
