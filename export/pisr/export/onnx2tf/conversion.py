"""Convert any super-resolution ONNX file to TFLite with onnx2tf, and verify the result."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pisr.export import verification
from pisr.export.calibration import calibration_patches
from pisr.export.flatbuffer import finish
from pisr.export.onnx2tf.preparation import measure, prepared
from pisr.export.settings import Converted, Settings, Source, onnx_file
from pisr.runtime import catalog, metadata
from pisr.runtime.backends import OnnxBackend, open_backend, wrap_backend_errors
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.progress import Progress, Update

if find_spec("onnx2tf") is None:  # only the worker imports it, so check now
    raise ModuleNotFoundError(name="onnx2tf")

DEFAULT_SIZE = (256, 256)  # onnx2tf gets dynamic sizes wrong, and Upscaler tiles a fixed one


def _read(model: Source, path: Path, settings: Settings, progress: Progress) -> tuple[bytes, Path]:
    """The ONNX model, the user's own or a checkpoint's, and its name for messages."""
    if source := onnx_file(model):
        if settings.strength != 1:
            raise PisrError(f"--strength needs a checkpoint, and {source} is ONNX; leave it out")
        return metadata.read_model(catalog.model_file(source)), source
    with needs_extra("export", "converting a checkpoint"):
        from pisr.export import conversion

    as_onnx = replace(
        settings, format="onnx", precision="float32", calibrate=None, converter="pisr"
    )
    content = conversion.convert(model, path, as_onnx, progress).content
    assert isinstance(content, bytes)
    return content, path


def _run_worker(folder: Path, precision: str, source: Path, progress: Progress) -> bytes:
    # onnx2tf calls onnxsim by name, and this environment may not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    log, start = folder / "log", time.monotonic()
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-m", "pisr.export.onnx2tf.worker", precision],
            cwd=folder,
            env=os.environ | {"PATH": path, "TMPDIR": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=errors,
        ) as worker,
    ):
        try:
            while worker.poll() is None:
                progress(Update("onnx2tf, seconds", int(time.monotonic() - start), None))
                time.sleep(0.2)
        finally:
            worker.kill()
    if worker.returncode:
        last = (log.read_text(errors="replace").strip().splitlines() or ["no message"])[-1][:300]
        raise PisrError(
            f"onnx2tf cannot convert {source} ({last}); simplify the network's operators"
        )
    return (folder / "model.tflite").read_bytes()


def with_metadata(converted: bytes, info: metadata.ModelInfo, path: Path) -> bytes:
    """Add pisr's metadata to onnx2tf's file, and make its uint8 ends plain pixel values."""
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


def convert(model: Source, path: Path, settings: Settings, progress: Progress) -> Converted:
    content, source = _read(model, path, settings, progress)
    info = metadata.read_info(content, source) if metadata.has_metadata(content) else None
    backend, int8 = open_backend(content, source), settings.precision == "int8"
    if not isinstance(backend, OnnxBackend) or not backend.takes_planar_floats:
        raise PisrError(f"{source} does not take NCHW float32; export it so, from 0 to 1")
    height, width = backend.fixed_size or (settings.size or DEFAULT_SIZE)[::-1]
    if settings.size not in (None, (width, height)):
        raise PisrError(f"{source} takes only {width}x{height}; leave out --size")
    patches = calibration_patches(settings.calibrate, height, width, backend.channels, progress)
    with tempfile.TemporaryDirectory(prefix="pisr-export-") as name:
        folder = Path(name)
        with wrap_backend_errors(source):
            info = info or measure(backend, height, width)
            (folder / "model.onnx").write_bytes(prepared(content, patches, int8))
        # A ramp from black to white is always among them, so that no pixel value is clipped.
        ramp = np.linspace(0, 255, width).round().astype(np.uint8)[:, None]
        np.save(folder / "patches.npy", [*patches, np.broadcast_to(ramp, patches[0].shape)])
        result = with_metadata(
            _run_worker(folder, settings.precision, source, progress), info, path
        )
    limit = verification.ONNX2TF_INT8 if int8 else verification.ONNX2TF_FLOAT
    images = patches if settings.calibrate else []
    return Converted(result, info, verification.verify(result, path, backend.run, limit, images))
