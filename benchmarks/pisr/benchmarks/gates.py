"""The limits that turn a benchmark into a test. They judge pisr's files, never third-party ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import gt, lt
from typing import NamedTuple

from pisr.benchmarks.results import Failure, Row

Figures = Iterator[tuple[str, float | None]]  # what was measured and where, and the figure


class Gate(NamedTuple):
    figures: Callable[[Row], Figures]
    fails: Callable[[float, float], bool]  # given the figure and the limit
    needs: str
    default: float | None = None


def _losses(row: Row) -> Figures:
    for name, score in row.quality.items():
        yield f"the loss in dB against the float model on {name}", score.loss_db
        if score.host_psnr_db is not None:
            yield f"the loss in dB against the host on {name}", score.host_psnr_db - score.psnr_db


def _gains(row: Row) -> Figures:
    for name, score in row.quality.items():
        yield f"the gain in dB over bicubic on {name}", score.bicubic_gain_db


def _latencies(row: Row) -> Figures:
    for cost in row.costs:
        where = f"{cost.width}x{cost.height} on {cost.threads} thread(s)"
        yield f"the median time in ms for {where}", cost.median_ms


def _instructions(row: Row) -> Figures:
    for cost in row.costs:
        yield f"the instruction count for {cost.width}x{cost.height}", cost.instructions


GATES = {
    "max_psnr_loss": Gate(
        _losses, gt, "the export extra, and a bundled name, a checkpoint or --checkpoint", 0.1
    ),
    "min_gain": Gate(_gains, lt, "a pisr model that is scored", 0.0),
    "max_latency_ms": Gate(_latencies, gt, "a pisr model timed with --device cpu"),
    "max_instructions": Gate(_instructions, gt, "a pisr model counted with --device arm"),
}


def failures(rows: Sequence[Row], limits: Mapping[str, float | None]) -> list[Failure]:
    """Each figure past its limit. A limit that was set, with no figure to judge, fails too."""
    found = []
    for name, gate in GATES.items():
        limit = gate.default if limits[name] is None else limits[name]
        if limit is None:
            continue
        measured = [
            (f"{row.model} {row.variant} ({row.device}): {what}", figure)
            for row in rows
            if row.file_bytes is not None and not row.peer
            for what, figure in gate.figures(row)
            if figure is not None
        ]
        side = "over" if gate.fails is gt else "under"
        found += [
            Failure(name, f"{what} is {figure:.4g}, {side} the limit of {limit:g}")
            for what, figure in measured
            if gate.fails(figure, limit)
        ]
        if not measured and limits[name] is not None:
            message = f"a limit was set, but no result has that measurement; it needs {gate.needs}"
            found.append(Failure(name, message))
    return found
