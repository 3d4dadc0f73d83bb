"""From a checkpoint to a graph, and from the graph to verified content."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import assert_never

import cv2
import numpy as np
import torch

from pisr.data.pixels import with_channels
from pisr.export.calibration import calibration_patches
from pisr.export.reference import run_in_torch
from pisr.export.settings import Content, Converted, Settings, Source
from pisr.export.strength import with_strength
from pisr.export.verification import (
    FLOAT,
    INT8_FROM_FLOAT,
    INT8_FROM_SIMULATION,
    small_chart,
    verify,
)
from pisr.export.writers.mpv import write_mpv
from pisr.export.writers.onnx import write_onnx
from pisr.export.writers.tflite import write_tflite
from pisr.export.writers.web import write_web
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.graph import Graph, alignment, convs, halo, pad, run, scale
from pisr.networks.int8 import Int8Student
from pisr.runtime.arrays import Pixels
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.progress import Progress

_CALIBRATION_SIDE = 48
_CHART_SIGMAS, _MAX_SATURATED_SHARE = (0, 0.5, 0.75, 1, 1.5, 2), 0.001
_VERIFIED_SIZE = (128, 96)  # multiples of any student's alignment


def _chart_in_range(student: Int8Student) -> Pixels:
    """The test chart, blurred if the student was trained on softer input and saturates on it."""
    chart, graph = small_chart(), student.unrounded_graph()
    for sigma in _CHART_SIGMAS:
        image = np.asarray(cv2.GaussianBlur(chart, (0, 0), sigma), np.uint8) if sigma else chart
        patch = np.atleast_3d(with_channels(image[:96, :96], student.spec.image_channels))
        values = run(graph, pad(torch.tensor(patch).permute(2, 0, 1)[None] / 255, halo(graph)))
        over = [(values[name] > 1).float().mean() for name, op in convs(graph).items() if op.relu]
        if torch.stack(over).mean() <= _MAX_SATURATED_SHARE:
            return image
    return chart


def _int8_student(
    checkpoint: Checkpoint, calibrate: Path | None, progress: Progress
) -> tuple[Int8Student, list[Pixels]]:
    """The student, and images like those that it was calibrated on, or none for the chart."""
    if checkpoint.int8 is not None and calibrate is None:
        return checkpoint.int8, [_chart_in_range(checkpoint.int8)]
    side = _CALIBRATION_SIDE + 2 * halo(checkpoint.student.graph())
    patches = calibration_patches(calibrate, side, side, checkpoint.spec.image_channels, progress)
    batch = torch.from_numpy(np.stack(patches)).permute(0, 3, 1, 2) / 255
    return Int8Student(checkpoint.student, batch.split(16)), patches if calibrate else []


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


def _verified_copy(graph: Graph, info: ModelInfo, settings: Settings) -> bytes:
    """The file that stands for the export on an interpreter.

    Running a 4K file takes gigabytes, so a fixed size becomes a small one that is padded alike.
    A web page holds the int8 TFLite file's graph.
    """
    if settings.size:
        width, height = (np.mod(settings.size, info.alignment) + _VERIFIED_SIZE).tolist()
        settings = replace(settings, size=(width, height))
    if settings.format == "web":
        settings = replace(settings, format="tflite")
    content = _write(graph, info, settings)
    assert isinstance(content, bytes)
    return content


@torch.no_grad()
def convert(model: Source, path: Path, settings: Settings, progress: Progress) -> Converted:
    """The content for `path`, which is only named in messages."""
    checkpoint = model if isinstance(model, Checkpoint) else Checkpoint.load(model)
    student, int8, patches = checkpoint.student, settings.precision == "int8", list[Pixels]()
    if int8:
        student, patches = _int8_student(checkpoint, settings.calibrate, progress)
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
    content, difference = _write(graph, info, settings), None
    if settings.format != "mpv":
        check, gain = (
            partial(verify, _verified_copy(graph, info, settings), path),
            max(1, info.strength),
        )
        if int8:
            check(partial(run_in_torch, unrounded), INT8_FROM_FLOAT.times(gain), patches)
        if settings.format != "web":
            limit = INT8_FROM_SIMULATION.times(gain) if int8 else FLOAT
            difference = check(partial(run_in_torch, graph), limit)
    return Converted(content, info, difference)
