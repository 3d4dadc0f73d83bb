"""From a checkpoint to a graph, and from the graph to verified content."""

from functools import partial
from pathlib import Path
from typing import assert_never

import numpy as np
import torch

from pisr.export.calibration import calibration_patches
from pisr.export.reference import run_in_torch
from pisr.export.settings import Content, Settings
from pisr.export.verification import INT8_RMS_LEVELS, verify
from pisr.export.writers.onnx import write_onnx
from pisr.export.writers.tflite import write_tflite
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.graph import Graph, alignment, halo, scale
from pisr.networks.int8 import Int8Student
from pisr.runtime import catalog
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.progress import Progress

_CALIBRATION_SIDE = 48


def _int8_student(checkpoint: Checkpoint, calibrate: Path | None) -> Int8Student:
    if checkpoint.int8 is not None and calibrate is None:
        return checkpoint.int8
    side = _CALIBRATION_SIDE + 2 * halo(checkpoint.student.graph())
    patches = calibration_patches(calibrate, side, side, checkpoint.spec.image_channels)
    batch = torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2) / 255
    return Int8Student(checkpoint.student, batch.split(16))


def _write(graph: Graph, info: ModelInfo, settings: Settings) -> Content:
    match settings.format:
        case "tflite":
            return write_tflite(graph, info, settings.precision, settings.size)
        case "onnx":
            return write_onnx(graph, info, settings.size)
        case _:
            assert_never(settings.format)


@torch.no_grad()
def convert(
    model: catalog.Model | Checkpoint, path: Path, settings: Settings, progress: Progress
) -> tuple[Content, ModelInfo, int | None]:
    """The content for `path`, its metadata, and its largest difference from PyTorch."""
    if not isinstance(model, Checkpoint):
        if Path(model).suffix.lower() == ".onnx":
            raise PisrError(f"{model} is not a checkpoint; add --converter onnx2tf")
        model = Checkpoint.load(model)
    graph = unrounded = graph_for(model.student, settings.input)
    if settings.precision == "int8":
        graph = graph_for(_int8_student(model, settings.calibrate), settings.input)
    info = ModelInfo(
        scale=scale(graph),
        input=settings.input,
        receptive_field=2 * halo(graph) + 1,
        alignment=alignment(graph),
        research_only=model.research_only,
    )
    content = _write(graph, info, settings)
    if settings.format not in ("tflite", "onnx"):
        return content, info, None
    assert isinstance(content, bytes)
    check = partial(verify, content, path, info.alignment)
    if settings.precision != "int8":
        return content, info, check(partial(run_in_torch, graph), max_levels=1, rms_levels=0.5)
    # A tie that rounds the other way in an early layer can grow to a few levels.
    levels = check(partial(run_in_torch, graph), max_levels=8, rms_levels=0.7)
    check(partial(run_in_torch, unrounded), max_levels=255, rms_levels=INT8_RMS_LEVELS)
    return content, info, levels
