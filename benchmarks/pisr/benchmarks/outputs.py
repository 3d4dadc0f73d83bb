"""The files that a benchmark writes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.results import Results
from pisr.benchmarks.sets import TestSet
from pisr.benchmarks.settings import Settings
from pisr.runtime.atomic import claim, write_atomically
from pisr.runtime.errors import PisrError, needs_extra


@dataclass(frozen=True)
class Outputs:
    json: Path | None
    report: Path | None
    chart: Path | None

    @contextmanager
    def claimed(self, settings: Settings) -> Iterator[None]:
        """Reserve the files, so that one that cannot be written fails before the work."""
        if self.report or self.chart:
            with needs_extra("report", "--report or --chart"):
                import pisr.benchmarks.report  # noqa: F401
        if self.chart and not (settings.runs and settings.scores):
            way_out = "add --data" if settings.runs else "drop --runs 0"
            raise PisrError(f"{self.chart} needs models that are both scored and timed; {way_out}")
        with ExitStack() as stack:
            for path, ending in (
                (self.json, ".json"),
                (self.report, ".html"),
                (self.chart, ".png"),
            ):
                if path is not None:
                    if path.is_dir() or path.suffix.lower() != ending:
                        raise PisrError(f"{path} is not a name for this output; end it in {ending}")
                    stack.enter_context(claim(path))
            yield

    def write(
        self, results: Results, candidates: Sequence[Candidate], sets: Sequence[TestSet]
    ) -> None:
        if self.json:
            fields = asdict(results) | {"failures": [each.message for each in results.failures]}
            write_atomically(self.json, json.dumps(fields, indent=1, default=str).encode())
        if self.report:
            from pisr.benchmarks.report import render_report

            write_atomically(self.report, render_report(results, candidates, sets))
        if self.chart:
            from pisr.benchmarks.chart import draw_chart

            if (chart := draw_chart(results.rows, [each.name for each in sets])) is None:
                raise PisrError(f"{self.chart} needs a model that is both scored and timed")
            write_atomically(self.chart, chart)
