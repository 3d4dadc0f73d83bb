"""Does XNNPACK, LiteRT's fast CPU backend, run a whole file? Importing this loads no PyTorch."""

from typing import Any, Literal

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

Delegation = Literal["whole", "partial", "none"]


def _has_memory(interpreter: Any, tensor: int) -> bool:
    try:
        interpreter.tensor(tensor)()
    except ValueError:
        return False
    return True


def delegation(content: bytes, shape: tuple[int, ...] | None = None) -> Delegation:
    """How much of a TFLite file XNNPACK runs, with its input resized to `shape` if that is given.

    "whole" is one partition, less the casts at either end, which XNNPACK takes from no model.
    """
    interpreter = Interpreter(model_content=content)
    if shape is not None:
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()
    return delegation_of(interpreter, content)


def delegation_of(interpreter: Any, content: bytes) -> Delegation:
    """The same, for an allocated interpreter of `content`.

    LiteRT gives no memory to a tensor that stays inside a delegate's partition.
    """
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    ends = {*graph.inputs, *graph.outputs}
    casts = [
        {*op.inputs, *op.outputs}
        for op in graph.operators
        if model.operatorCodes[op.opcodeIndex].builtinCode == schema.BuiltinOperator.QUANTIZE
    ]
    ends = ends.union(*(cast for cast in casts if cast & ends))
    inner = {int(tensor) for op in graph.operators for tensor in op.outputs} - ends
    outside = [_has_memory(interpreter, tensor) for tensor in inner]
    return "whole" if not any(outside) else "none" if all(outside) else "partial"
