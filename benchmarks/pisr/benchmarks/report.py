"""One self-contained HTML page."""

import base64
from collections.abc import Sequence
from pathlib import Path

import cv2
import jinja2
import numpy as np

from pisr.benchmarks import table
from pisr.benchmarks.candidates import Candidate, baselines
from pisr.benchmarks.chart import draw_chart
from pisr.benchmarks.images import frame_to_time
from pisr.benchmarks.layers import layer_costs
from pisr.benchmarks.results import Results
from pisr.benchmarks.runner import Runner
from pisr.benchmarks.sets import TestSet
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import is_tflite

_CROP_SIDE = 96


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _png(image: Pixels) -> str:
    return _data_url(cv2.imencode(".png", np.atleast_3d(image)[..., ::-1])[1].tobytes())


def _crops(each: Candidate, sets: Sequence[TestSet]) -> dict[str, dict[str, str]]:
    """From each set's first image or frame, the square where bicubic's error is largest."""
    strips = {}
    for test_set in sets:
        low, high = next(test_set.pairs(each.scale))
        low = low[0] if isinstance(low, tuple) else low  # a frame's luma
        makers = {"bicubic": baselines(each.scale)[0], "float": each.reference, each.variant: each}
        views = {name: c.upscale(low) for name, c in makers.items() if c and c.upscale}
        error = np.atleast_3d(cv2.absdiff(views["bicubic"], high)).mean(2)
        local = cv2.blur(error, (_CROP_SIDE,) * 2, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
        top, left = np.unravel_index(local.argmax(), local.shape)
        square = np.s_[top : top + _CROP_SIDE, left : left + _CROP_SIDE]
        strips[test_set.name] = {
            n: _png(v[square]) for n, v in (views | {"original": high}).items()
        }
    return strips


def render_report(
    results: Results, candidates: Sequence[Candidate], test_sets: Sequence[TestSet]
) -> bytes:
    rows, sets = results.rows, [each.name for each in test_sets]
    firsts: dict[tuple[str, Path | None], Candidate] = {}  # each model's first file
    for each in candidates:
        if each.path is not None:
            firsts.setdefault((each.model, each.path if each.reference is None else None), each)
    models = []
    for each in firsts.values():
        costs = next(r.costs for r in rows if (r.model, r.variant) == (each.model, each.variant))
        assert each.path is not None
        content, layers = each.path.read_bytes(), []
        cost = costs[0] if costs and is_tflite(content) else None
        if cost:
            runner = Runner(each.path)
            fed = runner.prepare(frame_to_time((cost.width, cost.height), "rgb"))
            layers = layer_costs(content, *runner.input_shape(fed))
        crops = _crops(each, test_sets) if each.upscale else {}
        models.append(
            {
                "name": f"{each.model} ({each.variant})",
                "cost": cost,
                "layers": layers,
                "crops": crops,
            }
        )

    chart = draw_chart(rows, sets)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = table.printable
    page = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    return page.render(
        results=results,
        quality=table.without_empty_columns(
            [table.name_cells(r) | table.quality_cells(r, sets) for r in rows if r.quality]
        ),
        costs=table.without_empty_columns(
            [table.name_cells(r) | table.cost_cells(r, c) for r in rows for c in r.costs]
        ),
        fits=[table.fit_line(fit, results.settings["fps"]) for fit in results.fits],
        chart=chart and _data_url(chart),
        models=models,
    ).encode()
