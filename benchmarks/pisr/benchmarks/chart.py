"""The chart of quality against cost."""

import io
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from matplotlib.figure import Figure

from pisr.benchmarks.results import Row
from pisr.benchmarks.table import printable


class Point(NamedTuple):
    name: str
    scale: int
    peer: bool
    cost: float
    psnr_db: float


def _cost(row: Row) -> float | None:
    """A pisr model end to end, and a third-party model alone, which favours it."""
    if not row.costs:
        return None
    first = row.costs[0]
    if first.instructions and first.model_instructions:
        return (first.model_instructions if row.peer else first.instructions) / 1e6
    return (row.peer and first.model_median_ms) or first.median_ms


def points(rows: Sequence[Row]) -> list[Point]:
    """One for each model: its cheapest file. Third-party files of one name are one model."""
    device = next((row.device for row in rows if row.costs), None)
    groups: dict[tuple[str, int], list[tuple[float, Row]]] = {}
    for row in rows:
        if row.device == device and (cost := _cost(row)) is not None:
            groups.setdefault((row.model, row.scale), []).append((cost, row))
    found = []
    for (name, scale), members in groups.items():
        members.sort(key=lambda member: member[0])
        if scored := next((row for _, row in members if row.quality), None):
            psnr_db = fmean(score.psnr_db for score in scored.quality.values())
            found.append(
                Point(name, scale, scored.file_bytes is None or scored.peer, members[0][0], psnr_db)
            )
    return found


def draw_chart(rows: Sequence[Row], sets: Sequence[str]) -> bytes | None:
    """A PNG with a panel for each scale, or None if nothing was both scored and timed."""
    dots = points(rows)
    if not dots:
        return None
    # Interpolation lies so far below that it would flatten a comparison of networks.
    networks = [dot for dot in dots if dot.name != "lanczos"]
    dots = networks if len(networks) > 1 else dots
    timed = next(row for row in rows if row.costs)
    unit = "ms" if timed.device == "cpu" else f"million instructions on {timed.device}"
    first, scales = timed.costs[0], sorted({dot.scale for dot in dots})
    figure = Figure(figsize=(2 + 3.4 * len(scales), 3.8), dpi=110, layout="constrained")
    for axes, scale in zip(figure.subplots(1, len(scales), squeeze=False)[0], scales, strict=True):
        for dot in (dot for dot in dots if dot.scale == scale):
            axes.plot(
                dot.cost,
                dot.psnr_db,
                "s" if dot.peer else "o",
                color="#777" if dot.peer else "#d1410c",
            )
            axes.annotate(
                printable(dot.name),
                (dot.cost, dot.psnr_db),
                (0, 7),
                textcoords="offset points",
                ha="center",
                size=8,
                parse_math=False,
            )
        axes.margins(0.22)
        axes.set(title=f"x{scale}", xlim=(0, None))
        axes.grid(alpha=0.3)
    figure.supxlabel(
        f"{unit}, for a {first.width}x{first.height} frame on {first.threads} thread(s)", size=10
    )
    figure.supylabel(printable(f"mean PSNR (dB): {', '.join(sets)}"), size=8, parse_math=False)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
