"""Timings of Upscaler."""

from functools import partial
from pathlib import Path

import numpy as np
from inputs import cut_out, photo
from report import Call, command, heading, line, timed

from pisr.benchmarks.cpu import limited_threads
from pisr.benchmarks.footprint import peak_memory_mb
from pisr.benchmarks.runner import Runner
from pisr.export import export
from pisr.export.formats import FORMATS
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind, bundled_file
from pisr.runtime.upscaler import Upscaler

_MEMORY_SCRIPT = """
import sys, numpy as np
from pisr.benchmarks.cpu import limited_threads
from pisr.benchmarks.footprint import peak_memory_mb
from pisr.runtime import Upscaler
side, model = int(sys.argv[1]), sys.argv[2]
image = np.full((side, side, 3), 99, np.uint8)
before = peak_memory_mb()
output_mb = Upscaler(model)(image).nbytes / 1e6
print(peak_memory_mb() - before - output_mb)
"""


def _bare(model: str, kind: InputKind, frame: Pixels) -> tuple[str, Call]:
    runner = Runner(bundled_file(model, kind))
    runner.prepare(frame)
    return f"bare {kind} file", runner.backend.invoke


@limited_threads()
def time_library(folder: Path) -> None:
    heading("Python library, on one thread unless it says otherwise")
    upscale = Upscaler(threads=1)
    for width, height in ((320, 180), (853, 480), (1920, 1080), (3840, 2160)):
        frame = photo(width, height)
        timed(
            f"RGB {width}x{height}",
            partial(upscale, frame),
            _bare("small-x2", "rgb", frame),
            "1.1 at most",
        )
    rgb = photo(853, 480)
    grey, plain = rgb[..., 1].copy(), ("RGB", partial(upscale, rgb))
    for model in ("small-x3", "small-x4", "large-x2", "tiny-x2"):
        timed(
            f"{model}, RGB 853x480",
            partial(Upscaler(model, 1), rgb),
            _bare(model, "rgb", rgb),
            "1.1 at most",
        )
    timed("grey 853x480", partial(upscale, grey), _bare("small-x2", "luma", grey), "1.1 at most")
    timed("RGBA 853x480", partial(upscale, cut_out(853, 480)), plain, "1.3 at most")
    timed("16-bit RGB 853x480", partial(upscale, rgb.astype(np.uint16) * 257), plain)
    planes = grey, rgb[::2, ::2, :2].copy()
    frame_call = partial(upscale.frame, planes, upscale.frame(planes))
    timed("NV12 frame 853x480", frame_call, _bare("small-x2", "luma", grey), "1.1 at most")
    timed("strip 20000x1", partial(upscale, photo(20000, 1)))
    first, second = photo(320, 180), photo(240, 240)
    timed(
        "320x180, then 240x240",
        lambda: (upscale(first), upscale(second)),
        ("320x180 twice", lambda: (upscale(first), upscale(first))),
    )
    for width, height in ((853, 480), (1920, 1080)):
        frame = photo(width, height)
        timed(
            f"two threads, RGB {width}x{height}",
            partial(Upscaler(threads=2), frame),
            ("one", partial(upscale, frame)),
            "0.59 at most",
        )
    for precision in FORMATS["onnx"].precisions[::-1]:
        path = export("small-x2", folder / "m.onnx", format="onnx", precision=precision).path
        timed(
            f"ONNX {precision}, RGB 853x480",
            partial(Upscaler(path, 1), rgb),
            ("LiteRT", plain[1]),
        )
    small, large = photo(1000, 1000), photo(10_000, 10_000)
    timed(
        "100 megapixels",
        partial(upscale, large),
        ("1 megapixel", partial(upscale, small)),
        "about 100",
        runs=1,
    )
    if peak_memory_mb() is not None:
        for side, model in ((1000, "small-x2"), (10_000, "small-x2"), (3000, "large-x4")):
            used = command("python", "-c", _MEMORY_SCRIPT, side, model)()
            line(
                f"working memory, {model}, {side**2 // 10**6} megapixels, default threads",
                float(used),
                "MB",
                target="150 at most",
            )
