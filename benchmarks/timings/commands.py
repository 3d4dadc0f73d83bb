"""Timings of the commands, each as a whole process."""

import compileall
import subprocess
import sys
import time
from collections import deque
from functools import partial
from pathlib import Path

import av
from inputs import photo, write_video
from PIL import Image
from report import Call, heading, line, timed

from pisr.media import video
from pisr.media.options import Options
from pisr.media.video_encoder import add_encoder
from pisr.runtime.upscaler import Upscaler

_PILLOW = """
import sys; from PIL import Image
image = Image.open(sys.argv[1])
image.resize((image.width * 2, image.height * 2), Image.Resampling.LANCZOS).save(sys.argv[2])
"""
_PEAK = """
import sys; from pisr.media.cli import main; from pisr.benchmarks.footprint import peak_memory_mb
main(sys.argv[1:]); print(peak_memory_mb())
"""


def _command(name: str, *arguments: object) -> Call:
    words = [str(Path(sys.executable).with_name(name)), *map(str, arguments)]
    return partial(subprocess.run, words, check=True, capture_output=True)


def _once_ms(call: Call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def _video_stages_ms(source: Path, target: Path) -> dict[str, float]:
    """Each stage alone, on frames held in memory."""
    with av.open(source) as container, av.open(target, "w") as output:
        stream, small, big = (
            container.streams.video[0],
            list[av.VideoFrame](),
            list[av.VideoFrame](),
        )
        times = {
            "decoding": _once_ms(lambda: small.extend(video.decode(container, stream, source)))
        }
        encoder, siting = add_encoder(output, stream, small[0], target, 2, Options(), [])
        times["upscaling"] = _once_ms(
            lambda: deque(video.enlarge(iter(small), Upscaler(), encoder, siting), 0)
        )
        big.extend(video.enlarge(iter(small), Upscaler(), encoder, siting))
        times["encoding"] = _once_ms(lambda: [encoder.encode(f) for f in [*big, None]])
    return times


def _time_video(folder: Path) -> None:
    source, target = write_video(folder / "short.mp4", 854, 480, 300), folder / "out.mp4"
    stages = _video_stages_ms(source, target)
    whole = _once_ms(_command("pisr-upscale", source, "-o", target, "--force"))
    slowest = max(stages, key=stages.__getitem__)
    line(
        "video 854x480, 300 frames",
        whole,
        "ms",
        (f"{slowest} alone", stages[slowest]),
        "1.25 at most",
    )
    line("the same", whole, "ms", ("the three stages in turn", sum(stages.values())))
    for frames in (100, 3000):
        arguments = write_video(folder / "long.mp4", 320, 180, frames), "-o", target, "--force"
        said = subprocess.check_output(
            [sys.executable, "-c", _PEAK, *map(str, arguments)],
            text=True,
            stderr=subprocess.DEVNULL,
        )
        line(
            f"peak memory, video 320x180, {frames} frames",
            float(said.split()[-1]),
            "MB",
            target="flat",
        )


def time_commands(folder: Path) -> None:
    heading("Commands, as whole processes, on the default threads")
    compileall.compile_dir(Path(__file__).parents[2] / "runtime/pisr", quiet=1)  # as pip would
    upscale = partial(_command, "pisr-upscale", "--force")
    Image.fromarray(photo(200, 150)).save(folder / "small.jpg")
    imports = _command("python", "-c", "import numpy, cv2, pyvips, ai_edge_litert.interpreter")
    timed(
        "pisr-upscale, 200x150 JPEG",
        upscale(folder / "small.jpg"),
        ("its imports", imports),
        "1.5 at most",
    )
    Image.fromarray(photo(4000, 3000)).save(folder / "large.jpg", quality=90)
    pillow = _command("python", "-c", _PILLOW, folder / "large.jpg", folder / "pillow.png")
    line(
        "12 MP JPEG to PNG",
        _once_ms(upscale(folder / "large.jpg", "--format", "png")),
        "ms",
        ("Pillow's Lanczos", _once_ms(pillow)),
        "0.5 at most",
    )
    line("12 MP JPEG to JPEG", _once_ms(upscale(folder / "large.jpg")))
    (folder / "thumbnails").mkdir()
    for number in range(1000):
        Image.fromarray(photo(96 + number % 61, 96 + number % 37)).save(
            folder / f"thumbnails/{number}.jpg"
        )
    line("1,000 thumbnails, each of another size", _once_ms(upscale(folder / "thumbnails")))
    first, *rest = (Image.fromarray(photo(380, 240)[:, shift : shift + 320]) for shift in range(60))
    for ending in ("gif", "webp"):
        first.save(folder / f"moving.{ending}", save_all=True, append_images=rest, duration=40)
        line(
            f"animated {ending}, 320x240, 60 frames", _once_ms(upscale(folder / f"moving.{ending}"))
        )
    _time_video(folder)

    for ending in ("tflite", "onnx"):
        export = _command("pisr-export", "--format", ending, "-o", folder)
        timed(f"pisr-export --format {ending}", export, target="5000 ms at most", runs=1)
    (folder / "step.toml").write_text('base = "finetune"\npolish.steps = 1\nint8.steps = 0')
    train = (
        "--data",
        folder / "thumbnails",
        "--recipe",
        folder / "step.toml",
        "--out",
        folder / "run",
    )
    line("pisr-train, one step on the thumbnails", _once_ms(_command("pisr-train", *train)))
    line("pisr-bench --device cpu", _once_ms(_command("pisr-bench", "--device", "cpu")))
    for name in ("pisr-upscale", "pisr-train", "pisr-export", "pisr-bench"):
        timed(f"{name} --help", _command(name, "--help"), runs=3)
