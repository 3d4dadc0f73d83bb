"""Timings of the C and Java libraries, through the drivers that their tests use."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from inputs import cut_out, desktop, i420, letterboxed, pan, photo
from report import heading, line

from pisr.benchmarks.timing import in_turns
from pisr.runtime import Upscaler
from pisr.runtime.arrays import Array
from pisr.runtime.catalog import InputKind, bundled_file, int8_ends_file

DRIVERS = runpy.run_path(str(Path(__file__).parents[2] / "tests/embedding/drivers.py"))
TURNS = 2

Job = Callable[..., Any]  # a call of a driver, which returns its Result


def _kind(layout: str) -> InputKind:
    return "rgb" if layout.startswith("RGB") else "luma"


def _frame(layout: str, image: Array) -> list[Array]:
    if layout.startswith("RGB"):
        return [image]
    y, u, v = i420(image)
    return {"GREY": [y], "I420": [y, u, v], "NV21": [y, np.dstack([v, u])]}[layout]


def _job(driver: Job, layout: str, images: list[Array], name: str = "small-x2") -> Job:
    """The images at x2, with the file that Python and Android run, repeated for about 0.3 s."""
    height, width = images[0].shape[:2]
    frames = [_frame(layout, image) for image in images]
    repeats = max(1, 6_500_000 // (width * height * len(images)))
    model = int8_ends_file(name, _kind(layout))
    size = 2 * width, 2 * height
    return partial(driver, model=model, layout=layout, frames=frames, size=size, repeats=repeats)


def _compare(case: str, job: Job, against: str, base: Job, target: str = "") -> None:
    times = np.min([(job().ms, base().ms) for _ in range(TURNS)], axis=0)
    line(case, times[0], "ms", (against, times[1]), target)


def _time_features(language: str, driver: Job) -> None:
    moving = pan(2)
    for layout in ("RGB", "I420"):
        name, one = f"{language}, {layout} 720p", _job(driver, layout, moving[:1])
        _compare(f"{name}, one thread", one, "two", partial(one, threads=2), "1.7 at least")
        _compare(f"{name} to 1080p", partial(one, size=(1920, 1080)), "x2", one, "1.15 at most")
        _compare(f"{name} to 360p", partial(one, size=(640, 360)), "x2", one)
        _compare(f"{name}, strength 0.5", partial(one, strength=0.5), "1", one)
        heavy = _job(driver, layout, moving[:1], "small-x2-heavy")
        _compare(f"{name}, small-x2-heavy", heavy, "small-x2", one)
        for content, images, target in [
            ("a desktop", desktop(4), "0.1 at most"),
            ("moving video", moving, "1.05 at most"),
            ("video with black bars", letterboxed(moving * 5), ""),
        ]:
            stream = partial(_job(driver, layout, images), mode="stream")
            single = _job(driver, layout, images[:2])
            _compare(f"{name}, a stream of {content}", stream, "single frames", single, target)


def _time_c(driver: Job) -> None:
    for layout in ("RGB", "RGBA", "GREY", "I420"):
        for width, height in ((320, 180), (1920, 1080)):
            image = (cut_out if layout == "RGBA" else photo)(width, height)
            planes, upscale = _frame(layout, image), Upscaler("small-x2", 1)
            call = partial(upscale.frame, planes) if planes[1:] else partial(upscale, planes[0])
            python = in_turns({0: call}, 9)[0].median_ms
            case = f"C, {layout} {width}x{height}"
            line(case, _job(driver, layout, [image])().ms, "ms", ("Python", python))
    for layout in ("RGB", "GREY"):
        job = _job(driver, layout, [photo(1920, 1080)])
        exported = partial(job, model=bundled_file("small-x2", _kind(layout)))
        _compare(f"C, {layout} 1920x1080, uint8 ends", exported, "int8 ends", job)


def _time_java(driver: Job) -> None:
    for layout in ("RGB", "RGBA", "I420", "NV21"):
        image = (cut_out if layout == "RGBA" else photo)(960, 540)
        result = _job(driver, layout, [image])(repeats=40)
        case, inference = f"Java, {layout} 960x540", ("its inference", result.inference_ms)
        line(case, result.ms, "ms", inference, "1.2 at most")


def time_embedding(folder: Path) -> None:
    heading("C and Java, best times, on one thread unless it says otherwise")
    with DRIVERS["Driver"](folder, DRIVERS["build_c"](folder)) as driver:
        _time_c(driver)
        _time_features("C", driver)
    with DRIVERS["java_driver"](folder) as driver:
        _time_java(driver)
        _time_features("Java", driver)
