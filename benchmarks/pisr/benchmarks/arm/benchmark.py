"""Run model files on emulated cores, for their outputs and their instruction counts."""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np

from pisr.benchmarks.arm.cores import CORES
from pisr.benchmarks.arm.emulator import Emulator
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.images import frame_to_time
from pisr.benchmarks.layers import count_macs
from pisr.benchmarks.results import Cost, Row
from pisr.benchmarks.sets import TestSet
from pisr.benchmarks.settings import Settings
from pisr.runtime.arrays import Pixels
from pisr.runtime.progress import Progress, Update


def _file_name(image: Pixels) -> str:
    """What an input is saved as, and so is each emulated output for it."""
    return f"{'x'.join(map(str, image.shape))}-{crc32(image.tobytes()):08x}.npy"


def _save(folder: Path, images: Iterable[Pixels]) -> list[str]:
    paths = []
    for image in images:
        paths.append(str(folder / _file_name(image)))
        np.save(paths[-1], image)
    return paths


def _saved_output(folder: Path, image: Pixels) -> Pixels:
    output: Pixels = np.load(folder / _file_name(image))
    return output


def emulated_rows(
    candidates: Sequence[Candidate],
    sets: Sequence[TestSet],
    settings: Settings,
    emulator: Emulator,
    folder: Path,
    progress: Progress,
) -> dict[Candidate, Row]:
    """A row with its costs for each file on each core, whose candidate replays the core's outputs.

    Baselines and references stay on the host.
    """
    files = {each: each.path for each in candidates if each.path is not None}
    frames = _save(folder, (frame_to_time(size, settings.protocol) for size in settings.sizes))
    images = {
        scale: _save(folder, (low for test_set in sets for low, _ in test_set.pairs(scale)))
        for scale in {each.scale for each in files}
    }
    outputs = {
        core: {each: folder / f"{core}-{number}" for number, each in enumerate(files)}
        for core in settings.cores or CORES
    }
    with ExitStack() as stack:
        guests = []
        for core, folders in outputs.items():
            jobs = [
                {
                    "model": str(path.resolve()),
                    "folder": str(folders[each]),
                    "images": images[each.scale] if each.upscale else [],
                    "frames": frames if settings.runs else [],
                }
                for each, path in files.items()
            ]
            guests.append(stack.enter_context(emulator.running(core, jobs)))
        while any(guest.poll() is None for guest in guests):
            time.sleep(0.2)
            done = len(list(folder.glob("*/facts.json")))
            progress(Update("emulating", done, len(files) * len(outputs)))

    rows = {each: each.new_row() for each in candidates if each.path is None}
    for core, folders in outputs.items():
        counts = iter(emulator.counts(core))
        for each, path in files.items():
            replay = partial(_saved_output, folders[each]) if each.upscale else None
            emulated = replace(each, upscale=replay, device=core, host=each)
            rows[emulated] = emulated.new_row()
            for size, backend, shape in json.loads((folders[each] / "facts.json").read_text()):
                cost = Cost(size[0], size[1], 1, backend, count_macs(path, *shape))
                cost.model_instructions, cost.instructions = next(counts), next(counts)
                rows[emulated].costs.append(cost)
    return rows
