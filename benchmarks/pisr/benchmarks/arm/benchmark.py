"""Parity and instruction counts on emulated cores."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pisr.benchmarks import quality
from pisr.benchmarks.arm.emulator import Emulator
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.cpu import judge, new_row, score_rows
from pisr.benchmarks.layers import count_macs
from pisr.benchmarks.quality import Pair
from pisr.benchmarks.results import Cost, Row, Score
from pisr.benchmarks.settings import Settings
from pisr.runtime.arrays import Pixels


def _pairs(settings: Settings, scale: int) -> Iterator[tuple[str, Pair]]:
    for pictures in settings.sets:
        for pair in pictures.pairs(scale, settings.protocol, settings.degradation):
            yield pictures.name, pair


def _saved(stem: Path, pictures: Iterator[Pixels]) -> list[str]:
    paths = []
    for number, picture in enumerate(pictures):
        paths.append(f"{stem}-{number}.npy")
        np.save(paths[-1], picture)
    return paths


def _parity(each: Candidate, outputs: Path, settings: Settings) -> dict[str, Score]:
    if each.upscale is None:
        return {}
    scores: dict[str, list[Score]] = defaultdict(list)
    for number, (name, (low, high)) in enumerate(_pairs(settings, each.scale)):
        output, host, reference = np.load(outputs / f"{number}.npy"), each.upscale(low), None
        if each.reference is not None and each.reference.upscale is not None:
            exact = each.reference.upscale(low)
            reference = exact, quality.score(exact, high, each.scale)
        score = judge(output, high, each.scale, reference)
        score.host_psnr_db = quality.score(host, high, each.scale).psnr_db
        score.host_difference_levels = quality.largest_difference(output, host)
        scores[name].append(score)
    return {name: quality.combined(found) for name, found in scores.items()}


def benchmark_arm(
    candidates: Sequence[Candidate],
    settings: Settings,
    cores: Sequence[str],
    emulator: Emulator,
    folder: Path,
) -> list[Row]:
    on_host = {each: new_row(each, "cpu") for each in candidates if each.path is None}
    score_rows(on_host, settings)
    files = {each: each.path for each in candidates if each.path is not None}
    frames = _saved(folder / "frame", iter(settings.frames() if settings.runs else []))
    pictures = {
        scale: _saved(folder / f"x{scale}", (pair.low for _, pair in _pairs(settings, scale)))
        for scale in {each.scale for each in files}
    }

    def emulate(core: str) -> list[int]:
        jobs = []
        for number, (each, path) in enumerate(files.items()):
            (outputs := folder / f"{core}-{number}").mkdir()
            scored = pictures[each.scale] if each.upscale else []
            jobs.append(
                {
                    "model": str(path.resolve()),
                    "folder": str(outputs),
                    "pictures": scored,
                    "frames": frames,
                }
            )
        (folder / f"{core}.json").write_text(json.dumps(jobs))
        return emulator.run(core, folder / f"{core}.json")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        bar = partial(tqdm, desc="emulating", unit="core", leave=False, disable=None)
        counted = list(bar(pool.map(emulate, cores), total=len(cores)))

    rows = list(on_host.values())
    for core, counts in zip(cores, map(iter, counted), strict=True):
        for number, (each, path) in enumerate(files.items()):
            row, outputs = new_row(each, core), folder / f"{core}-{number}"
            row.quality = _parity(each, outputs, settings)
            for facts in json.loads((outputs / "facts.json").read_text()):
                cost = Cost(*facts)
                cost.macs = count_macs(path, cost.height, cost.width)
                cost.model_instructions, cost.instructions = next(counts), next(counts)
                row.costs.append(cost)
            rows.append(row)
    return rows
