"""The table of timings, a line at a time."""

from collections.abc import Callable

from pisr.benchmarks.timing import in_turns

Call = Callable[[], object]


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| Case | Figure | Against | Ratio | Target |\n|---|--:|---|--:|---|")


def line(
    case: str,
    figure: float,
    unit: str = "ms",
    against: tuple[str, float] | None = None,
    target: str = "",
) -> None:
    base = (
        f"{against[0]}: {against[1]:.1f} {unit} | {figure / against[1]:.2f}" if against else " | "
    )
    print(f"| {case} | {figure:.1f} {unit} | {base} | {target} |", flush=True)


def timed(
    case: str, call: Call, against: tuple[str, Call] | None = None, target: str = "", runs: int = 9
) -> None:
    """Time a call, in turns with the one that it is measured against."""
    times = in_turns({"ours": call} | ({"base": against[1]} if against else {}), runs)
    base = (against[0], times["base"].median_ms) if against else None
    line(case, times["ours"].median_ms, "ms", base, target)
