"""The benchmark on this machine's own processor."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import cv2
from tqdm import tqdm

from pisr.benchmarks import quality
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.footprint import footprint
from pisr.benchmarks.layers import count_macs
from pisr.benchmarks.results import Cost, Row, Score
from pisr.benchmarks.runner import Runner
from pisr.benchmarks.settings import Settings
from pisr.benchmarks.timing import in_turns
from pisr.runtime.arrays import Pixels


def new_row(candidate: Candidate, device: str) -> Row:
    size = candidate.path.stat().st_size if candidate.path else None
    return Row(candidate.model, candidate.variant, candidate.scale, device, candidate.peer, size)


def judge(
    output: Pixels, high: Pixels, scale: int, reference: tuple[Pixels, Score] | None
) -> Score:
    """One picture's score, with its parity against the float reference's output and score."""
    score = quality.score(output, high, scale)
    if reference is not None:
        score.loss_db = reference[1].psnr_db - score.psnr_db
        score.float_difference_levels = quality.largest_difference(output, reference[0])
    return score


def score_rows(rows: dict[Candidate, Row], settings: Settings) -> None:
    """References must come before the candidates that they judge."""
    for pictures, scale in product(settings.sets, sorted({each.scale for each in rows})):
        scores: dict[Candidate, list[Score]] = defaultdict(list)
        pairs = pictures.pairs(scale, settings.protocol, settings.degradation)
        for low, high in tqdm(pairs, pictures.name, len(pictures.paths), leave=False, disable=None):
            done: dict[Candidate | None, tuple[Pixels, Score]] = {}
            for each in rows:
                if each.scale == scale and each.upscale is not None:
                    output = each.upscale(low)
                    done[each] = output, judge(output, high, scale, done.get(each.reference))
                    scores[each].append(done[each][1])
        for each, found in scores.items():
            rows[each].quality[pictures.name] = quality.combined(found)


def _time_rows(rows: dict[Candidate, Row], frame: Pixels, threads: int, runs: int) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    calls: dict[tuple[Candidate, str], Callable[[], object]] = {}
    for each, row in rows.items():
        if each.path is not None:
            runner = Runner(each.path, threads)
            fed = runner.prepare(frame)
            height, width = fed.shape[:2]
            macs = count_macs(each.path, height, width)
            cost = Cost(width, height, threads, runner.session.describe(), macs)
            cost.load_ms, cost.peak_memory_mb = footprint(each.path, fed.shape, threads)
            calls[each, "model"], calls[each, "all"] = (
                runner.session.invoke,
                partial(runner.upscale, fed),
            )
            row.costs.append(cost)
        elif each.backend and each.upscale is not None:
            calls[each, "all"] = partial(each.upscale, frame)
            used = 1 if each.backend == "Pillow" else threads
            row.costs.append(Cost(frame.shape[1], len(frame), used, each.backend))
    for (each, part), timing in in_turns(calls, runs).items():
        cost = rows[each].costs[-1]
        if part == "model":
            cost.model_median_ms, cost.model_p95_ms = timing
        else:
            cost.median_ms, cost.p95_ms, cost.fps = *timing, 1000 / timing.median_ms


def benchmark_cpu(candidates: Sequence[Candidate], settings: Settings) -> list[Row]:
    cv2.setNumThreads(1)  # or "one thread" would not be
    rows = {each: new_row(each, "cpu") for each in candidates}
    score_rows(rows, settings)
    if settings.runs:
        for frame, threads in product(settings.frames(), settings.threads):
            _time_rows(rows, frame, threads, settings.runs)
    return list(rows.values())
