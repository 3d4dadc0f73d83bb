"""Make and serialise TFLite tables. Importing this loads no PyTorch."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pisr.runtime import metadata


def make(table: str, **fields: Any) -> Any:
    """A schema table with these fields set."""
    made = getattr(schema, f"{table}T")()
    vars(made).update(fields)
    return made


def serialise(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def finish(model: Any, info: metadata.ModelInfo) -> bytes:
    """Give a model pisr's metadata and signature, and serialise it."""
    (graph,) = model.subgraphs
    ends = {}
    for name, (tensor,) in (("input", graph.inputs), ("output", graph.outputs)):
        graph.tensors[tensor].name = name
        ends[f"{name}s"] = [make("TensorMap", name=name, tensorIndex=tensor)]
    model.signatureDefs = [make("SignatureDef", signatureKey="serving_default", **ends)]
    model.metadata = [make("Metadata", name=metadata.KEY, buffer=len(model.buffers))]
    model.buffers.append(make("Buffer", data=np.frombuffer(info.to_json().encode(), np.uint8)))
    return metadata.with_checksum(serialise(model))
