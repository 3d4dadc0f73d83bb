"""Learn what a third-party ONNX model does, and put it in a form that onnx2tf converts."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pisr.export.onnx2tf.weights import prepare_for_int8
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import OnnxBackend
from pisr.runtime.metadata import ModelInfo

_PROBES = 6


def measure(backend: OnnxBackend, height: int, width: int) -> ModelInfo:
    """Measure the scale and receptive field from an impulse response."""
    scale, halo, rng = backend.scale_at(height, width), 0, np.random.default_rng(0)
    for _ in range(_PROBES):
        image = rng.integers(96, 160, (height, width, backend.channels), np.uint8)
        outputs = []
        for level in (0, 255):
            image[height // 2, width // 2] = level
            backend.run(image)
            outputs.append(backend.outputs[0][0])
        changed = np.argwhere(np.abs(outputs[0] - outputs[1]).max(0) > 1e-5) // scale
        halo = max(halo, int(np.abs(changed - (height // 2, width // 2)).max(initial=0)))
    return ModelInfo(scale, "rgb" if backend.channels == 3 else "luma", 2 * halo + 1)


def prepared(content: bytes, patches: list[Pixels], int8: bool) -> bytes:
    """The model at the patches' size, with its output clamped to 0 to 1, which 8 bits then span."""
    model, (height, width, _) = onnx.load_from_string(content), patches[0].shape
    if int8:
        prepare_for_int8(model, patches)
    graph, stored = model.graph, {constant.name for constant in model.graph.initializer}
    dims = next(i for i in graph.input if i.name not in stored).type.tensor_type.shape.dim
    dims[0].dim_value, dims[2].dim_value, dims[3].dim_value = 1, height, width
    del graph.value_info[:]
    convolved = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    for node in graph.node:
        if node.op_type == "Add" and convolved.issuperset(node.input):
            node.op_type = "Sum"  # onnx2tf gives the result of such an Add the wrong axis order
    for name, bound in (("pisr_low", 0.0), ("pisr_high", 1.0)):
        graph.initializer.append(numpy_helper.from_array(np.array(bound, np.float32), name))
    graph.node.append(helper.make_node("Max", [graph.output[0].name, "pisr_low"], ["pisr_max"]))
    graph.node.append(helper.make_node("Min", ["pisr_max", "pisr_high"], ["pisr_output"]))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("pisr_output", onnx.TensorProto.FLOAT, None))
    fixed: bytes = onnx.shape_inference.infer_shapes(model).SerializeToString()
    return fixed
