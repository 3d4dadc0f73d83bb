"""Results as rows of text, for the terminal and for the report."""

from collections.abc import Sequence
from typing import Any

from pisr.benchmarks.results import Cost, Row

Cells = dict[str, str]

# (heading, field, divisor, format)
_SCORE_COLUMNS = (
    ("PSNR", "psnr_db", 1, ".3f"),
    ("SSIM", "ssim", 1, ".4f"),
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
    """A name with its control characters and stray bytes spelt out."""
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
        "back end": cost.backend if cost else "",
    }


def without_empty_columns(lines: list[Cells]) -> list[Cells]:
    used = {heading for line in lines for heading, cell in line.items() if cell}
    return [{heading: cell for heading, cell in line.items() if heading in used} for line in lines]


def text_table(rows: Sequence[Row], sets: Sequence[str]) -> str:
    untimed: list[Cost | None] = [None]
    lines = without_empty_columns(
        [
            name_cells(row) | quality_cells(row, sets) | cost_cells(row, cost)
            for row in rows
            for cost in row.costs or untimed
        ]
    )
    columns, last_set = [], ""
    for heading in lines[0]:
        above, _, below = heading.rpartition("\n")
        cells = [above * (above != last_set), below, *(line[heading] or "-" for line in lines)]
        width, last_set = max(map(len, cells)), above
        align = "<" if heading in ("model", "variant", "device", "back end") else ">"
        columns.append([f"{cell:{align}{width}}" for cell in cells])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
