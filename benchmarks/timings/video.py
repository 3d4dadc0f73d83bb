"""Timings of video files, through pisr-upscale and upscale_file."""

from collections import deque
from functools import partial
from pathlib import Path

import av
from inputs import desktop, slow_pan, write_video
from report import calls_of, command, heading, line, once_ms, peak_mb

from pisr.media import upscale_file
from pisr.media.models import Models
from pisr.media.options import Options
from pisr.media.video.compression import video_level
from pisr.media.video.enlarging import planes_of
from pisr.runtime import Upscaler

_upscale = partial(command, "pisr-upscale", "--force")


def _stages_ms(source: Path, target: Path, model: str) -> dict[str, float]:
    """Each stage alone, on frames held in memory, with the command's encoder settings."""
    with av.open(source) as container, av.open(target, "w") as output:
        small, stream = list[av.VideoFrame](), Upscaler(model).stream()
        times = {"decoding": once_ms(lambda: small.extend(container.decode(video=0)))}
        times["upscaling"] = once_ms(lambda: deque(map(stream.frame, map(planes_of, small)), 0))
        width, height = 2 * small[0].width, 2 * small[0].height
        big = [av.VideoFrame(width, height, "yuv420p") for _ in small]
        upscaler = Upscaler(model)
        for frame, enlarged in zip(small, big, strict=True):
            upscaler.frame(planes_of(frame), planes_of(enlarged))
        options = {"preset": "veryfast", "crf": "18"}
        encoder = output.add_stream("h264", 30, options, width=width, height=height)
        encoder.thread_type = "AUTO"
        times["encoding"] = once_ms(lambda: [encoder.encode(frame) for frame in [*big, None]])
    return times


def _time_720p(folder: Path) -> None:
    source = write_video(folder / "720p.mkv", slow_pan(1280, 720, 45))
    plain = "x2", once_ms(_upscale(source))
    to_1080p = once_ms(_upscale(source, "--size", "1920x1080"))
    line("video 720p to 1080p, 45 frames", to_1080p, "ms", plain, "1.15 at most")
    piped = once_ms(_upscale("-", "-o", "-", stdin=source.read_bytes()))
    line("video 720p at x2, through pipes", piped, "ms", ("files", plain[1]))
    screen = once_ms(_upscale(write_video(folder / "screen.mkv", desktop(45))))
    line("video 720p of a desktop, at x2", screen, "ms", ("moving video", plain[1]))
    with calls_of("pisr.media.video.pipeline.check_video") as calls:
        call_ms = once_ms(partial(upscale_file, source, force=True))
    line("video 720p at x2, by upscale_file", call_ms, "ms", ("the command", plain[1]))
    line(
        "the output check's share of that",
        1e5 * (calls[0].end - calls[0].start) / call_ms,
        "%",
        target="3% at most",
    )


def time_video(folder: Path) -> None:
    heading("Video files, by pisr-upscale as a whole process, on the default threads")
    source = write_video(folder / "short.mp4", slow_pan(854, 480, 300))
    model, _ = Models(Options()).choose(2, video_level(source))
    stages = _stages_ms(source, folder / "out.mp4", model)
    whole, slowest = once_ms(_upscale(source)), max(stages, key=stages.__getitem__)
    against = f"{slowest} alone", stages[slowest]
    line("video 854x480, 300 frames", whole, "ms", against, "1.25 at most")
    line("the same", whole, "ms", ("the three stages in turn", sum(stages.values())))
    _time_720p(folder)
    for frames in (100, 3000):
        source = write_video(folder / "long.mp4", slow_pan(320, 180, frames))
        used_mb = peak_mb("pisr.media", source, "--force")
        line(f"peak memory, video 320x180, {frames} frames", used_mb, "MB", target="flat")
