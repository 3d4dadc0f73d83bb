"""Results as rows of text, for the terminal and for the report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tabulate import tabulate

from pisr.benchmarks.results import Cost, Fit, Results, Row, Score

Cells = dict[str, str]

_TEXT_COLUMNS = ("model", "variant", "device", "backend")
# (heading, field, divisor, format)
_SCORE_COLUMNS = (
    ("PSNR", "psnr_db", 1, ".3f"),
    ("gain dB", "gain_db", 1, "+z.2f"),
    ("SSIM", "ssim", 1, ".4f"),
    ("VMAF-NEG", "vmaf_neg", 1, ".2f"),
    ("flicker", "flicker_levels", 1, ".2f"),
    ("RGB PSNR", "rgb_psnr_db", 1, ".2f"),
    ("loss dB", "loss_db", 1, "z.3f"),
    ("vs float", "float_difference_levels", 1, ".0f"),
    ("vs host", "host_difference_levels", 1, ".0f"),
)
_COST_COLUMNS = (
    ("threads", "threads", 1, ".0f"),
    ("model ms", "model_median_ms", 1, ".2f"),
    ("model p95", "model_p95_ms", 1, ".2f"),
    ("total ms", "median_ms", 1, ".2f"),
    ("total p95", "p95_ms", 1, ".2f"),
    ("fps", "fps", 1, ".1f"),
    ("model Minstr", "model_instructions", 1e6, ".1f"),
    ("total Minstr", "instructions", 1e6, ".1f"),
    ("peak MB", "peak_memory_mb", 1, ".0f"),
    ("load ms", "load_ms", 1, ".1f"),
    ("GMACs", "macs", 1e9, ".2f"),
)


def printable(text: str) -> str:
    """A name with its control characters and undecodable bytes escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _figures(
    source: Any, columns: Sequence[tuple[str, str, float, str]], prefix: str = ""
) -> Cells:
    values = (
        (heading, getattr(source, name, None), by, form) for heading, name, by, form in columns
    )
    return {prefix + h: "" if v is None else format(v / by, form) for h, v, by, form in values}


def name_cells(row: Row) -> Cells:
    names = {
        "model": row.model,
        "variant": row.variant,
        "scale": f"x{row.scale}",
        "device": row.device,
    }
    return {heading: printable(name) for heading, name in names.items()}


def quality_cells(row: Row, sets: Sequence[str]) -> Cells:
    cells: Cells = {}
    for name in sets:
        cells |= _figures(row.quality.get(name), _SCORE_COLUMNS, f"{printable(name)}\n")
    return cells


def cost_cells(row: Row, cost: Cost | None) -> Cells:
    return {
        "frame": f"{cost.width}x{cost.height}" if cost else "",
        **_figures(cost, _COST_COLUMNS),
        "file kB": "" if row.file_bytes is None else f"{row.file_bytes / 1000:.0f}",
        "backend": cost.backend if cost else "",
    }


def without_empty_columns(lines: list[Cells]) -> list[Cells]:
    used = {heading for line in lines for heading, cell in line.items() if cell}
    return [{heading: cell for heading, cell in line.items() if heading in used} for line in lines]


def _text(lines: list[Cells]) -> str:
    """A set's name stands above the first of its columns."""
    lines = without_empty_columns(lines)
    parts = [heading.rpartition("\n")[::2] for heading in lines[0]]
    headings = [
        f"{above * (above != before)}\n{below}" if any(above for above, _ in parts) else below
        for (before, _), (above, below) in pairwise([("", ""), *parts])
    ]
    return tabulate(
        [[cell or "-" for cell in line.values()] for line in lines],
        headings,
        "plain",
        disable_numparse=True,
        colalign=["left" if heading in _TEXT_COLUMNS else "right" for heading in lines[0]],
    )


def _brief(score: Score) -> str:
    """The gains in luma and RGB. For a clip, the gain, VMAF-NEG and flicker."""
    psnr = (score.psnr_db, score.rgb_psnr_db)
    decibels, form = (
        (psnr, ".2f") if score.gain_db is None else ((score.gain_db, score.rgb_gain_db), "+z.2f")
    )
    figures = [format(value, form) for value in decibels if value is not None]
    figures += [
        f"{value:.2f}" for value in (score.vmaf_neg, score.flicker_levels) if value is not None
    ]
    return " / ".join(figures)


def _gains_table(rows: Sequence[Row], name: str, degradations: Sequence[str]) -> str:
    """One source of images or frames, with a column for each degradation."""
    scored = [row for row in rows if row.quality]
    first = scored[0].quality[f"{name} {degradations[0]}"]
    legend = " / RGB dB" * (first.rgb_psnr_db is not None)
    legend += " / VMAF-NEG / flicker" * (first.vmaf_neg is not None)
    lines = [
        name_cells(row) | {each: _brief(row.quality[f"{name} {each}"]) for each in degradations}
        for row in scored
    ]
    title = f"{printable(name)}: luma dB{legend}; a model's dB are gains over the better baseline"
    return f"{title}\n{_text(lines)}"


def fit_line(fit: Fit, fps: float) -> str:
    what = f"x{fit.scale}, {fit.level} compression"
    where = f"{fit.width}x{fit.height} at {fps:g} fps on {fit.threads} thread(s)"
    if fit.model is None:
        return f"{where}, {what}: none (the fastest holds {fit.fps:.1f})"
    return f"{where}, {what}: {printable(fit.model)} (holds {fit.fps:.1f})"


def summary(results: Results) -> str:
    """All that the command prints. Sources with several degradations get a short table each."""
    rows, settings = results.rows, results.settings
    sets, degradations = settings["sets"], settings["degradations"]
    facts = [results.machine["processor"]]
    if sets:
        facts += [f"{settings['protocol']} protocol", f"{settings['degradation']} input"]
    if results.fits:
        facts.append(f"timed on {'RGB' if settings['protocol'] == 'rgb' else 'YUV'} frames")
    sources = []
    if len(degradations) > 1:
        ending = f" {degradations[0]}"
        sources = [name.removesuffix(ending) for name in sets if name.endswith(ending)]
        shown = {f"{source} {each}" for source in sources for each in degradations}
        sets = [name for name in sets if name not in shown]
    tables = [_gains_table(rows, source, degradations) for source in sources]
    untimed: list[Cost | None] = [None] if sets else []
    lines = [
        name_cells(row) | quality_cells(row, sets) | cost_cells(row, cost)
        for row in rows
        for cost in row.costs or untimed
    ]
    if lines:
        tables.append(_text(lines))
    if results.fits:
        tables.append("\n".join(fit_line(fit, settings["fps"]) for fit in results.fits))
    return "; ".join(facts) + "\n" + "\n\n".join(tables)
