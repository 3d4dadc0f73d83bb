"""Remove the casts between uint8 and int8 from the ends of a TFLite model.

LiteRT runs them outside XNNPACK, at up to a third of a frame's time. Given int8 ends, the backend
flips the top bit while it copies the pixels, which is the same arithmetic at no cost.
"""

from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from pisr.runtime.metadata import with_checksum


def _only_flips_the_top_bit(model: Any, operator: Any) -> bool:
    if model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() != schema.BuiltinOperator.QUANTIZE:
        return False
    ends = map(model.Subgraphs(0).Tensors, (operator.Inputs(0), operator.Outputs(0)))
    by_type = {tensor.Type(): tensor.Quantization() for tensor in ends}
    if by_type.keys() != {schema.TensorType.UINT8, schema.TensorType.INT8}:
        return False
    unsigned, signed = by_type[schema.TensorType.UINT8], by_type[schema.TensorType.INT8]
    same_scale = unsigned.Scale(0) == signed.Scale(0)
    return bool(same_scale and unsigned.ZeroPoint(0) - signed.ZeroPoint(0) == 128)


def without_casts(content: bytes) -> bytes:
    """An exported model with int8 ends, or as it was if it has no such casts."""
    packed = schema.Model.GetRootAs(content)
    ends = map(packed.Subgraphs(0).Operators, (0, packed.Subgraphs(0).OperatorsLength() - 1))
    if not all(_only_flips_the_top_bit(packed, cast) for cast in ends):
        return content
    model = schema.ModelT.InitFromObj(packed)
    graph = model.subgraphs[0]
    first, *graph.operators, last = graph.operators
    graph.inputs, graph.outputs, model.signatureDefs = first.outputs, last.inputs, None
    builder = flatbuffers.Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return with_checksum(bytes(builder.Output()))
