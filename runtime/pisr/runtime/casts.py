"""Take the casts between uint8 and int8 off the ends of a TFLite model.

LiteRT does them outside XNNPACK, at up to a fifth of a frame's time. A session that is given int8
ends flips the top bit while it copies the pixels, which is the same arithmetic and costs nothing.
"""

import struct
from typing import Any

from ai_edge_litert import schema_py_generated as schema

_OPERATORS_SLOT = 10  # in a SubGraph's vtable


def _only_flips_the_top_bit(model: Any, operator: Any) -> bool:
    if model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode() != schema.BuiltinOperator.QUANTIZE:
        return False
    ends = map(model.Subgraphs(0).Tensors, (operator.Inputs(0), operator.Outputs(0)))
    by_type = {tensor.Type(): tensor.Quantization() for tensor in ends}
    if by_type.keys() != {schema.TensorType.UINT8, schema.TensorType.INT8}:
        return False
    unsigned, signed = by_type[schema.TensorType.UINT8], by_type[schema.TensorType.INT8]
    same_step = unsigned.Scale(0) == signed.Scale(0)
    return bool(same_step and unsigned.ZeroPoint(0) - signed.ZeroPoint(0) == 128)


def without_casts(content: bytes) -> bytes:
    """The model with int8 ends, or as it was if it has no such casts."""
    patched = bytearray(content)  # in place, since unpacking a model takes longer than loading it
    model = schema.Model.GetRootAs(patched)
    graph = model.Subgraphs(0)
    count = graph.OperatorsLength()
    first, last = graph.Operators(0), graph.Operators(count - 1)
    if not all(_only_flips_the_top_bit(model, cast) for cast in (first, last)):
        return content
    graph.InputsAsNumpy()[0], graph.OutputsAsNumpy()[0] = first.Outputs(0), last.Inputs(0)
    # A vector is a length and then its elements, so the first element's place takes the new length.
    pointer = graph._tab.Pos + graph._tab.Offset(_OPERATORS_SLOT)
    shorter = graph._tab.Indirect(pointer) + 4
    struct.pack_into("<I", patched, shorter, count - 2)
    struct.pack_into("<I", patched, pointer, shorter - pointer)
    return bytes(patched)
