"""Take the casts between uint8 and int8 off the ends of a TFLite model.

LiteRT does them outside XNNPACK, at up to a fifth of a frame's time. A session that is given int8
ends flips the top bit while it copies the pixels, which is the same arithmetic and costs nothing.
"""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema


def serialise(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _only_flips_the_top_bit(model: Any, operator: Any) -> bool:
    if model.operatorCodes[operator.opcodeIndex].builtinCode != schema.BuiltinOperator.QUANTIZE:
        return False
    ends = [model.subgraphs[0].tensors[end[0]] for end in (operator.inputs, operator.outputs)]
    by_type = {tensor.type: tensor.quantization for tensor in ends}
    if by_type.keys() != {schema.TensorType.UINT8, schema.TensorType.INT8}:
        return False
    unsigned, signed = by_type[schema.TensorType.UINT8], by_type[schema.TensorType.INT8]
    same_step = unsigned.scale[0] == signed.scale[0]
    return bool(same_step and unsigned.zeroPoint[0] - signed.zeroPoint[0] == 128)


def without_casts(content: bytes) -> bytes:
    """The model with int8 ends, or as it was if it has no such casts."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    first, last = graph.operators[0], graph.operators[-1]
    if not all(_only_flips_the_top_bit(model, cast) for cast in (first, last)):
        return content
    graph.operators, graph.inputs, graph.outputs = graph.operators[1:-1], first.outputs, last.inputs
    model.signatureDefs = None
    return serialise(model)
