"""Score every candidate on every set, and compare each with its baselines and its reference."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

from pisr.benchmarks import metrics
from pisr.benchmarks.candidates import INTERPOLATION, Candidate
from pisr.benchmarks.results import Row, Score
from pisr.benchmarks.sets import TestSet
from pisr.runtime.progress import Progress, Update


def _add_gains(scores: Mapping[Candidate, Score]) -> None:
    baselines = {each.model: s for each, s in scores.items() if each.variant == INTERPOLATION}
    for each, score in scores.items():
        if each.variant != INTERPOLATION:
            score.bicubic_gain_db = score.psnr_db - baselines["bicubic"].psnr_db
            score.gain_db = score.psnr_db - max(b.psnr_db for b in baselines.values())
            if score.rgb_psnr_db is not None:
                best_db = max(b.rgb_psnr_db or 0 for b in baselines.values())
                score.rgb_gain_db = score.rgb_psnr_db - best_db


def _score_set(
    test_set: TestSet, candidates: Sequence[Candidate], scale: int, progress: Progress
) -> dict[Candidate, Score]:
    hosts = [each.host for each in candidates if each.host is not None]
    scorers = {each: test_set.scorer(each) for each in dict.fromkeys([*candidates, *hosts])}
    compared = [(each, c) for each in candidates for c in (each.reference, each.host) if c]
    levels: dict[tuple[Candidate, Candidate], int] = defaultdict(int)
    for done, (low, high) in enumerate(test_set.pairs(scale), 1):
        outputs = {each: scorer.add(low, high) for each, scorer in scorers.items()}
        for a, b in compared:
            levels[a, b] = max(levels[a, b], metrics.largest_difference(outputs[a], outputs[b]))
        progress(Update(f"scoring {test_set.name} at x{scale}", done, len(test_set)))

    scores = {each: scorer.total() for each, scorer in scorers.items()}
    for each, score in scores.items():
        if each.reference is not None:
            score.loss_db = scores[each.reference].psnr_db - score.psnr_db
            score.float_difference_levels = levels[each, each.reference]
        if each.host is not None:
            score.host_psnr_db = scores[each.host].psnr_db
            score.host_difference_levels = levels[each, each.host]
    _add_gains(scores)
    return scores


def score_rows(rows: Mapping[Candidate, Row], sets: Sequence[TestSet], progress: Progress) -> None:
    for test_set, scale in product(sets, sorted({each.scale for each in rows})):
        candidates = [each for each in rows if each.scale == scale and each.upscale is not None]
        scores = _score_set(test_set, candidates, scale, progress)
        for each in candidates:
            rows[each].quality[test_set.name] = scores[each]
