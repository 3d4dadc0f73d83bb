"""The images in a run's folder: the validation curve, sample pairs, and before and after."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from pisr.data.pixels import with_channels
from pisr.runtime.arrays import Pixels
from pisr.runtime.atomic import atomic_path

_COLUMNS, _CELL, _GAP, _LABEL_HEIGHT = 8, 192, 4, 20


def save_sheet(path: Path, rows: Mapping[str, Sequence[Pixels]]) -> None:
    """A labelled row for each list of images, enlarged so that single pixels show.

    Each column shows the same area: the middle of the last row's image, which is the largest.
    """
    truths = list(rows.values())[-1]
    chosen = np.unique(np.linspace(0, len(truths) - 1, _COLUMNS).round().astype(int))
    pitch = _CELL + _GAP, _CELL + _LABEL_HEIGHT
    sheet = Image.new("RGB", (len(chosen) * pitch[0] - _GAP, len(rows) * pitch[1]), "white")
    for row, (label, images) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((2, row * pitch[1] + 2), label, "black", font_size=14)
        for column, index in enumerate(chosen):
            height, width = truths[index].shape[:2]
            image = np.ascontiguousarray(with_channels(images[index], 3))
            full = Image.fromarray(
                cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST)
            )
            side = min(height, width, _CELL // 2)
            left, top = (width - side) // 2, (height - side) // 2
            box = left, top, left + side, top + side
            cell = full.resize((_CELL, _CELL), Image.Resampling.NEAREST, box)
            sheet.paste(cell, (column * pitch[0], row * pitch[1] + _LABEL_HEIGHT))
    with atomic_path(path) as partial:
        sheet.save(partial, compress_level=1)


def save_curve(path: Path, curves: Mapping[str, Sequence[tuple[int, float]]], steps: int) -> None:
    """Each stage's (step of the run, PSNR) points."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot([step for step, _ in points], [db for _, db in points], ".-", label=name)
    axes.set(xlabel="step", ylabel="validation PSNR (dB)", xlim=(0, steps * 1.02))
    axes.grid(alpha=0.3)
    axes.legend()
    with atomic_path(path) as partial:
        figure.savefig(partial)
