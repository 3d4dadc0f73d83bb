"""The limits that turn a benchmark into a test. They judge pisr's files, never peers."""

from collections.abc import Iterator, Sequence

from pisr.benchmarks.results import Row


def _figures(row: Row) -> Iterator[tuple[str, str, float | None]]:
    """(the gate's option, where, the figure)"""
    for name, score in row.quality.items():
        yield "--max-psnr-loss", f"on {name}", score.loss_db
        if score.host_psnr_db is not None:
            yield (
                "--max-psnr-loss",
                f"on {name}, against the host",
                score.host_psnr_db - score.psnr_db,
            )
    for cost in row.costs:
        where = f"at {cost.width}x{cost.height}, {cost.threads} thread(s)"
        yield "--max-latency-ms", where, cost.median_ms
        yield "--max-instructions", where, cost.instructions


def failures(
    rows: Sequence[Row], asked: dict[str, float | None], default_loss_db: float
) -> list[str]:
    """What is over its limit. A limit that was asked for and judged nothing fails too."""
    given = {option: limit for option, limit in asked.items() if limit is not None}
    limits, found, judged = {"--max-psnr-loss": default_loss_db} | given, [], set()
    for row in rows:
        if row.peer or row.file_bytes is None:
            continue
        for option, where, figure in _figures(row):
            if figure is not None and option in limits:
                judged.add(option)
                if figure > limits[option]:
                    found.append(
                        f"{row.model} {row.variant} ({row.device}) {where}: "
                        f"{figure:.4g} is over {option} {limits[option]:g}"
                    )
    needs = {
        "--max-psnr-loss": "a checkpoint or bundled name, and the export extra",
        "--max-latency-ms": "a pisr model timed with --device cpu",
        "--max-instructions": "a pisr model counted with --device arm",
    }
    return found + [
        f"{o} had nothing to judge; it needs {needs[o]}" for o in given if o not in judged
    ]
