"""The tables of timings: printed a line at a time, and saved as the manual's page."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple
from unittest.mock import patch

from pisr.benchmarks.machine import describe_machine
from pisr.benchmarks.timing import in_turns
from pisr.runtime.atomic import write_atomically

Call = Callable[[], object]

ROOT = Path(__file__).parents[2]
_PAGE = ROOT / "docs/timings.md"
_INTRODUCTION = """# Timings

`make timings` writes this page. The model is `small-x2`, or for files the member of `small` that
the command picks, unless another is named. A time is the median of several runs, taken in turns
with what it is set against; a long job runs once. A target is for the ratio, where there is one.
"""
_lines: list[str] = []


def _add(text: str) -> None:
    _lines.append(text)
    print(text, flush=True)


def heading(title: str) -> None:
    _add(f"\n## {title}\n\n| Case | Figure | Against | Ratio | Target |\n|---|--:|---|--:|---|")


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
    _add(f"| {case} | {figure:.1f} {unit} | {base} | {target} |")


def timed(
    case: str, call: Call, against: tuple[str, Call] | None = None, target: str = "", runs: int = 9
) -> None:
    """Time a call, in turns with the one that it is measured against."""
    times = in_turns({"ours": call} | ({"base": against[1]} if against else {}), runs)
    base = (against[0], times["base"].median_ms) if against else None
    line(case, times["ours"].median_ms, "ms", base, target)


def once_ms(call: Call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


class Span(NamedTuple):
    start: float  # in seconds
    end: float


@contextmanager
def calls_of(*functions: str) -> Iterator[list[Span]]:
    """Yields a list that gets the span of each call of these functions."""
    times: list[Span] = []

    def noting(function: Callable[..., object], *arguments: object, **options: object) -> object:
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append(Span(start, time.perf_counter()))
        return result

    with ExitStack() as stack:
        for name in functions:
            stack.enter_context(patch(name, partial(noting, resolve_name(name))))
        yield times


def command(name: str, *arguments: object, stdin: bytes = b"") -> Callable[[], bytes]:
    """A call of one of this environment's programs, which returns its standard output."""
    words = [str(Path(sys.executable).with_name(name)), *map(str, arguments)]

    def run() -> bytes:
        done = subprocess.run(words, input=stdin, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout

    return run


def peak_mb(package: str, *arguments: object) -> float:
    """The most memory that a package's command holds."""
    code = (
        f"import sys; from {package}.cli import main; assert main(sys.argv[1:]) == 0; "
        "from pisr.benchmarks.footprint import peak_memory_mb; print(peak_memory_mb())"
    )
    return float(command("python", "-c", code, *arguments)().split()[-1])


def save(group: str, order: Sequence[str]) -> None:
    """Put the lines so far on the page, in place of the group's last ones."""
    marks = {name: f"From `make timings ONLY={name}`" for name in order}
    old = _PAGE.read_text("utf-8").split("\n## ")[1:] if _PAGE.exists() else []
    sections = {name: f"\n## {text}" for text in old for name in order if marks[name] in text}
    source = f"{marks[group]}, on {describe_machine()['processor']}."
    sections[group] = "\n".join([*_lines, "", source, ""])
    _lines.clear()
    page = _INTRODUCTION + "".join(sections.get(name, "") for name in order)
    write_atomically(_PAGE, page.encode())
