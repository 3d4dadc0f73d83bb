"""Timings of the C and Java libraries, through the drivers that their tests use."""

import subprocess
from functools import partial
from pathlib import Path
from typing import get_args

import ai_edge_litert
import numpy as np
from inputs import cut_out, photo
from report import heading, line

from pisr.benchmarks.timing import in_turns
from pisr.runtime.catalog import InputKind, bundled_file
from pisr.runtime.upscaler import Upscaler

ROOT = Path(__file__).parents[2]
LITERT = Path(ai_edge_litert.__file__).with_name("libLiteRt.so")


def _run(*words: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(list(map(str, words)), input=stdin, capture_output=True, check=True)


def time_embedding(folder: Path) -> None:
    heading("C and Java, on one thread")
    sources = [*ROOT.glob("runtime/c/src/*.c"), ROOT / "tests/embedding/driver.c"]
    _run("cc", "-O2", f"-I{ROOT}/runtime/c/include", *sources, "-o", folder / "driver")
    for kind in get_args(InputKind):
        for width, height in ((320, 180), (1920, 1080)):
            path, frame = bundled_file("small-x2", kind), photo(width, height)
            frame = frame if kind == "rgb" else frame[..., 1].copy()
            done = _run(folder / "driver", path, width, height, 0, 9, LITERT, stdin=frame.tobytes())
            python = in_turns({0: partial(Upscaler(path, 1), frame)}, 9)[0].median_ms
            line(
                f"C, {kind} {width}x{height}, best of nine",
                float(done.stderr.split()[-1]),
                "ms",
                ("Python", python),
            )

    _run(ROOT / "runtime/android/jvm/build.sh", folder, LITERT)
    (folder / "in").write_bytes(np.roll(cut_out(960, 540), 1, 2).tobytes())
    for layout in ("rgb", "argb", "I420", "NV21"):
        model = bundled_file("small-x2", "rgb" if layout.islower() else "luma")
        job = "\t".join(map(str, (model, layout, 960, 540, folder / "in", folder / "out", 60)))
        java = "java", "-cp", folder, f"-Djava.library.path={folder}", "dev.pisr.Driver"
        _, total_ms, inference_ms, _ = _run(*java, stdin=job.encode()).stdout.split()
        line(
            f"Java, {layout.upper()} 960x540",
            float(total_ms),
            "ms",
            ("its inference", float(inference_ms)),
            "1.2 at most",
        )
