"""From a checkpoint to a graph, and from the graph to verified content."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import assert_never

import numpy as np
import torch

from pisr.export.calibration import calibration_patches
from pisr.export.reference import run_in_torch
from pisr.export.settings import Content, Converted, Settings, Source
from pisr.export.strength import with_strength
from pisr.export.verification import FLOAT, INT8_FROM_FLOAT, INT8_FROM_SIMULATION, verify
from pisr.export.writers.mpv import write_mpv
from pisr.export.writers.onnx import write_onnx
from pisr.export.writers.tflite import write_tflite
from pisr.export.writers.web import write_web
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.graph import Graph, alignment, halo, scale
from pisr.networks.int8 import Int8Student
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.progress import Progress

_CALIBRATION_SIDE = 48
_VERIFIED_SIZE = (128, 96)  # multiples of any student's alignment


def _int8_student(
    checkpoint: Checkpoint, calibrate: Path | None, progress: Progress
) -> Int8Student:
    if checkpoint.int8 is not None and calibrate is None:
        return checkpoint.int8
    side = _CALIBRATION_SIDE + 2 * halo(checkpoint.student.graph())
    patches = calibration_patches(calibrate, side, side, checkpoint.spec.image_channels, progress)
    batch = torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2) / 255
    return Int8Student(checkpoint.student, batch.split(16))


def _write(graph: Graph, info: ModelInfo, settings: Settings) -> Content:
    match settings.format:
        case "tflite":
            return write_tflite(graph, info, settings.precision, settings.size)
        case "onnx":
            return write_onnx(graph, info, settings.size)
        case "mpv":
            return write_mpv(graph, info, settings.fragment)
        case "web":
            return write_web(graph, info)
        case _:
            assert_never(settings.format)


def _verify(graph: Graph, unrounded: Graph, info: ModelInfo, path: Path, settings: Settings) -> int:
    """Returns the largest difference from PyTorch.

    Running a 4K file takes gigabytes, so a fixed size is tried as a smaller copy, padded alike.
    """
    if settings.size:
        width, height = (np.mod(settings.size, info.alignment) + _VERIFIED_SIZE).tolist()
        settings = replace(settings, size=(width, height))
    content, gain = _write(graph, info, settings), max(1, settings.strength)
    assert isinstance(content, bytes)
    if settings.precision != "int8":
        return verify(content, path, partial(run_in_torch, graph), FLOAT)
    verify(content, path, partial(run_in_torch, unrounded), INT8_FROM_FLOAT.times(gain))
    return verify(content, path, partial(run_in_torch, graph), INT8_FROM_SIMULATION.times(gain))


@torch.no_grad()
def convert(model: Source, path: Path, settings: Settings, progress: Progress) -> Converted:
    """The content for `path`, which is only named in messages."""
    checkpoint = model if isinstance(model, Checkpoint) else Checkpoint.load(model)
    student = checkpoint.student
    if settings.precision == "int8":
        student = _int8_student(checkpoint, settings.calibrate, progress)
    graph, unrounded = (
        with_strength(graph_for(each, settings.input), settings.strength)
        for each in (student, checkpoint.student)
    )
    info = ModelInfo(
        scale=scale(graph),
        input=settings.input,
        receptive_field=2 * halo(graph) + 1,
        alignment=alignment(graph),
        research_only=checkpoint.research_only,
        strength=settings.strength,
    )
    content = _write(graph, info, settings)
    if settings.format == "web":  # the same int8 graph, which must be close to the float one
        _verify(graph, unrounded, info, path, replace(settings, format="tflite"))
    runs_here = settings.format in ("tflite", "onnx")
    difference = _verify(graph, unrounded, info, path, settings) if runs_here else None
    return Converted(content, info, difference)
