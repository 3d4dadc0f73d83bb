"""From a checkpoint to a verified file."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from pisr.export.calibration import calibration_patches
from pisr.export.network import Precision, fuse
from pisr.export.onnx_writer import write_onnx
from pisr.export.reference import run_in_torch
from pisr.export.tflite_writer import write_tflite
from pisr.export.verification import INT8_RMS_LEVELS, verify
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.int8 import Int8Student
from pisr.runtime.atomic import write_atomically
from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import PisrError
from pisr.training.batches import as_tensor

Format = Literal["tflite", "onnx"]


def _int8_student(checkpoint: Checkpoint, calibrate: Path | None) -> Int8Student:
    if checkpoint.int8 is not None and calibrate is None:
        return checkpoint.int8
    student = Int8Student(checkpoint.student).requires_grad_(False)
    side = 48 + 2 * student.margin
    student.calibrate([as_tensor(np.stack(calibration_patches(calibrate, side, side, 1))[..., 0])])
    return student


def export(
    checkpoint: Checkpoint,
    path: Path,
    file_format: Format = "tflite",
    precision: Precision = "int8",
    kind: InputKind = "rgb",
    size: tuple[int, int] | None = None,
    calibrate: Path | None = None,
) -> int:
    """Write `path`. Returns its largest difference from PyTorch, in 8-bit levels."""
    if (file_format, precision) == ("onnx", "float16"):
        raise PisrError("ONNX is written in int8 or float32; for float16, use --format tflite")
    network = unrounded = fuse(
        checkpoint.student, kind, precision if precision != "int8" else "float32", size
    )
    if precision == "int8":
        network = fuse(_int8_student(checkpoint, calibrate), kind, precision, size)
    content = write_tflite(network) if file_format == "tflite" else write_onnx(network)
    if precision == "int8":
        # A tie that rounds the other way in an early layer can grow to a few levels.
        levels = verify(content, path, partial(run_in_torch, network), max_levels=8, rms_levels=0.7)
        verify(
            content,
            path,
            partial(run_in_torch, unrounded),
            max_levels=255,
            rms_levels=INT8_RMS_LEVELS,
        )
    else:
        levels = verify(content, path, partial(run_in_torch, network), max_levels=1, rms_levels=0.5)
    write_atomically(path, content)
    return levels
