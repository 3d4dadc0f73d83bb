"""Convert any super-resolution ONNX file to TFLite with onnx2tf, and verify the result."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from pisr.export.calibration import calibration_patches
from pisr.export.onnx_weights import prepare_for_int8
from pisr.export.sealing import finish
from pisr.export.verification import INT8_RMS_LEVELS, verify
from pisr.runtime import catalog, metadata
from pisr.runtime.arrays import Pixels
from pisr.runtime.atomic import write_atomically
from pisr.runtime.backends import OnnxBackend, open_backend, wrap_backend_errors
from pisr.runtime.errors import PisrError, needs_extra

if find_spec("onnx2tf") is None:  # only the worker imports it, so ask now
    raise ModuleNotFoundError(name="onnx2tf")

DEFAULT_SIZE = (256, 256)  # onnx2tf gets dynamic sizes wrong, and Upscaler tiles a fixed one
_PROBES = 6


def _source(model: str, kind: catalog.InputKind, folder: Path) -> Path:
    """The ONNX file: the user's own, or a checkpoint's."""
    if model.lower().endswith(".onnx"):
        return catalog.model_file(model)
    with needs_extra("export", f"converting {model}"):
        from pisr.export.exporter import export
        from pisr.networks.checkpoint import Checkpoint
    export(Checkpoint.load(model), folder / "source.onnx", "onnx", "float32", kind)
    return folder / "source.onnx"


def _probe(session: OnnxBackend, height: int, width: int) -> metadata.ModelInfo:
    """Learn a stranger's scale and receptive field, by changing one pixel and seeing what moves."""
    scale, reach, rng = session.scale_at(height, width), 0, np.random.default_rng(0)
    for _ in range(_PROBES):
        picture = rng.integers(96, 160, (height, width, session.channels), np.uint8)
        outputs = []
        for level in (0, 255):
            picture[height // 2, width // 2] = level
            session.run(picture)
            outputs.append(session.outputs[0][0])
        moved = np.argwhere(np.abs(outputs[0] - outputs[1]).max(0) > 1e-5) // scale
        reach = max(reach, int(np.abs(moved - (height // 2, width // 2)).max(initial=0)))
    return metadata.ModelInfo(scale, "rgb" if session.channels == 3 else "luma", 2 * reach + 1)


def _prepared(content: bytes, patches: list[Pixels], precision: str) -> bytes:
    """The model at the patches' size, with its output held to 0 to 1 so that 8 bits span that."""
    model, (height, width, _) = onnx.load_from_string(content), patches[0].shape
    if precision == "int8":
        prepare_for_int8(model, patches)
    graph, stored = model.graph, {constant.name for constant in model.graph.initializer}
    dims = next(i for i in graph.input if i.name not in stored).type.tensor_type.shape.dim
    dims[0].dim_value, dims[2].dim_value, dims[3].dim_value = 1, height, width
    del graph.value_info[:]
    convolved = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    for node in graph.node:
        if node.op_type == "Add" and convolved.issuperset(node.input):
            node.op_type = "Sum"  # onnx2tf transposes such an Add, and forgets that it has
    for name, bound in (("pisr_low", 0.0), ("pisr_high", 1.0)):
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(bound, np.float32), name))
    graph.node.append(
        onnx.helper.make_node("Max", [graph.output[0].name, "pisr_low"], ["pisr_max"])
    )
    graph.node.append(onnx.helper.make_node("Min", ["pisr_max", "pisr_high"], ["pisr_output"]))
    del graph.output[:]
    graph.output.append(
        onnx.helper.make_tensor_value_info("pisr_output", onnx.TensorProto.FLOAT, None)
    )
    fixed: bytes = onnx.shape_inference.infer_shapes(model).SerializeToString()
    return fixed


def _run_worker(folder: Path, precision: str, source: str) -> bytes:
    # onnx2tf calls onnxsim by name, and this environment may not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "pisr.export.onnx2tf_worker", precision],
        cwd=folder,
        env=os.environ | {"PATH": path, "TMPDIR": str(folder)},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        last = (done.stderr.strip().splitlines() or ["no message"])[-1][:300]
        raise PisrError(
            f"onnx2tf cannot convert {source} ({last}); simplify the network's operators"
        )
    return (folder / "model.tflite").read_bytes()


def with_metadata(converted: bytes, info: metadata.ModelInfo, path: Path) -> bytes:
    """Seal the converter's file, with its uint8 ends set to plain pixel values."""
    with wrap_backend_errors(path):
        model = schema.ModelT.InitFromPackedBuf(converted)
        model.subgraphs = model.subgraphs[:1]
        graph = model.subgraphs[0]
        if not graph.operators:
            raise ValueError("the converter made an empty model")
        for end in (graph.tensors[graph.inputs[0]], graph.tensors[graph.outputs[0]]):
            if end.type == schema.TensorType.UINT8:
                end.quantization.scale, end.quantization.zeroPoint = [1 / 255], [0]
        return finish(model, info)


def convert(
    model: str,
    path: Path,
    precision: str,
    kind: catalog.InputKind,
    size: tuple[int, int] | None,
    calibrate: Path | None,
) -> int:
    """Write `path`. Returns its largest difference from the source, in 8-bit levels."""
    with tempfile.TemporaryDirectory(prefix="pisr-export-") as name:
        folder = Path(name)
        source = _source(model, kind, folder)
        content = metadata.read_model(source)
        info = metadata.read_info(content, source) if metadata.has_metadata(content) else None
        session = open_backend(content, source)
        if not isinstance(session, OnnxBackend) or not session.takes_planar_floats:
            raise PisrError(f"{source} does not take NCHW float32; export it so, from 0 to 1")
        height, width = session.fixed_size or (size or DEFAULT_SIZE)[::-1]
        if size not in (None, (width, height)):
            raise PisrError(f"{source} takes only {width}x{height}; leave out --size")
        patches = calibration_patches(calibrate, height, width, session.channels)
        with wrap_backend_errors(source):
            info = info or _probe(session, height, width)
            (folder / "model.onnx").write_bytes(_prepared(content, patches, precision))
        # Black and white are always among them, so that no pixel value is clipped.
        ramp = np.linspace(0, 255, width).round().astype(np.uint8)[:, None]
        np.save(folder / "patches.npy", [*patches, np.broadcast_to(ramp, patches[0].shape)])
        result = with_metadata(_run_worker(folder, precision, model), info, path)
    limits = (255, INT8_RMS_LEVELS) if precision == "int8" else (2, 0.5)
    levels = verify(result, path, session.run, max_levels=limits[0], rms_levels=limits[1])
    write_atomically(path, result)
    return levels
