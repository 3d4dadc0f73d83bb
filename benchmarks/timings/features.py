"""Timings of Upscaler's sizes, strengths, -heavy models and streams."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from inputs import desktop, i420, letterboxed, pan, photo
from report import Call, heading, line, timed

from pisr.benchmarks.cpu import limited_threads
from pisr.benchmarks.timing import in_turns
from pisr.runtime import Upscaler, catalog

Run = Callable[..., object]


def _entry(layout: str, upscaler: Any) -> Run:
    """What takes this layout, of an Upscaler or a stream."""
    run: Run = upscaler if layout == "RGB" else upscaler.frame
    return run


def _each(run: Run, frames: Sequence[object]) -> Call:
    return lambda: deque(map(run, frames), 0)


def _time_layout(layout: str, convert: Callable[[Any], object]) -> None:
    upscaler = Upscaler(threads=1)
    run, hd, sd = _entry(layout, upscaler), convert(photo(1280, 720)), convert(photo(854, 480))
    name, plain = f"{layout} 720p", ("x2", partial(run, hd))
    timed(f"{name} to 1080p", partial(run, hd, size=(1920, 1080)), plain, "1.15 at most")
    timed(f"{name} to 360p", partial(run, hd, size=(640, 360)), plain)
    x3 = _entry(layout, Upscaler("small-x3", 1))
    timed(f"{layout} 480p to 1080p", partial(x3, sd, size=(1920, 1080)), ("x3", partial(x3, sd)))
    full = "strength 1", partial(run, sd)
    for strength in (0, 0.5):
        weaker = _entry(layout, Upscaler(threads=1, strength=strength))
        timed(f"{layout} 480p, strength {strength}", partial(weaker, sd), full)
    for family in catalog.FAMILIES:
        models = (Upscaler(f"{family}-x2{ending}", 1) for ending in ("-heavy", ""))
        heavy, light = (partial(_entry(layout, model), sd) for model in models)
        timed(f"{layout} 480p, {family}-x2-heavy", heavy, (f"{family}-x2", light), runs=5)
    for content, images, target in (
        ("a desktop", desktop(4), "0.1 at most"),
        ("moving video", pan(2), "1.05 at most"),
        ("video with black bars", letterboxed(pan(2)), ""),
    ):
        frames = list(map(convert, images))
        stream = _each(_entry(layout, upscaler.stream()), frames)
        times = in_turns({"stream": stream, "single": _each(run, frames[:2])}, 5)
        single = "single frames", times["single"].median_ms / 2
        stream_ms = times["stream"].median_ms / len(frames)
        line(f"{name}, a stream of {content}", stream_ms, "ms", single, target)


@limited_threads()
def time_features(folder: Path) -> None:
    heading("Sizes, strengths and streams in Python, on one thread")
    _time_layout("RGB", lambda image: image)
    _time_layout("I420", i420)
