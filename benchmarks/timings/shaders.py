"""Score and time x2 mpv shaders in ffmpeg on Vulkan, and print a table.

    python benchmarks/timings/shaders.py Set14/HR small-x2 small-x2-heavy FSRCNNX_x2_16-0-4-1.glsl

Each argument after the folder of images is a model, or a .glsl file. Times are CPU time, so they
mean something only on a software renderer. docs/mpv.md has the method.
"""

import argparse
import io
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from pisr.benchmarks.metrics import psnr_db, squared_error, studio_luma
from pisr.data.resize import bicubic, crop_to_multiple, to_pixels
from pisr.export import export
from pisr.networks.residual import RGB_TO_YCC
from pisr.runtime.arrays import Array, Pixels

_TO_YCC = RGB_TO_YCC.double().numpy() * 257
_CHROMA_ZERO = np.array([0, 32768, 32768])
_PADDING = 12  # round each image in a mosaic, which saves compiling a shader for each
_MOSAIC_WIDTH = 1400
_TIMED_SIZE = (180, 320)


def _shrunk(image: Pixels, quality: int | None = None) -> Pixels:
    small = bicubic(image, image.shape[0] // 2, image.shape[1] // 2)
    if quality is None:
        return small
    Image.fromarray(small).save(jpeg := io.BytesIO(), "jpeg", quality=quality, subsampling="4:2:0")
    return np.asarray(Image.open(jpeg))


_INPUTS: dict[str, Callable[[Pixels], Pixels]] = {
    "JPEG 30": partial(_shrunk, quality=30),
    "JPEG 60": partial(_shrunk, quality=60),
    "Area": lambda image: np.asarray(Image.fromarray(image).reduce(2)),
}


def _ffmpeg(frames: Array, shader: Path | None) -> tuple[Array, float]:
    """Double (N, 3, H, W) frames of 16-bit YCbCr. Also returns the CPU seconds that it took."""
    count, _, height, width = frames.shape
    scaler = "libplacebo=w=iw*2:h=ih*2:format=yuv444p16:dithering=none"
    scaler += ":upscaler=lanczos:sigmoid=0:disable_linear=1"
    scaler += f":custom_shader_path={shader.name}" if shader else ""
    line = "ffmpeg -v error -init_hw_device vulkan=gpu,disable_multiplane=1 -f rawvideo"
    line += f" -pix_fmt yuv444p16 -color_range pc -s {width}x{height} -i -"
    line += f" -vf hwupload,{scaler},hwdownload,format=yuv444p16"
    before = os.times()
    output = subprocess.check_output(
        f"{line} -f rawvideo -".split(), input=frames.tobytes(), cwd=shader and shader.parent
    )
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])  # the children's user and system time
    return np.frombuffer(output, np.uint16).reshape(count, 3, 2 * height, 2 * width), seconds


def _mosaics(truths: list[Pixels]) -> tuple[Array, list[tuple[int, int]]]:
    """A frame for each kind of input, and where each image is in it. The tallest must be first."""
    corners, x, y, bottom = [], 0, 0, 0
    sizes = [np.array(truth.shape[:2]) // 2 + 2 * _PADDING for truth in truths]
    width = max(_MOSAIC_WIDTH, *(size[1] for size in sizes))
    for rows, columns in sizes:
        if x + columns > width:
            x, y = 0, bottom
        corners.append((y + _PADDING, x + _PADDING))
        x, bottom = x + columns, max(bottom, y + rows)
    frames = np.zeros((len(_INPUTS), bottom, width, 3))
    for frame, degrade in zip(frames, _INPUTS.values(), strict=True):
        for truth, (y, x) in zip(truths, corners, strict=True):
            padded = np.pad(degrade(truth), [(_PADDING,) * 2] * 2 + [(0, 0)], "edge")
            frame[y - _PADDING :, x - _PADDING :][: padded.shape[0], : padded.shape[1]] = padded
    ycc = np.clip(frames @ _TO_YCC.T + _CHROMA_ZERO + 0.5, 0, 65535).astype(np.uint16)
    return ycc.transpose(0, 3, 1, 2), corners


def _score(frame: Array, truth: Pixels, y: int, x: int) -> float:
    ycc = frame[:, 2 * y :, 2 * x :][:, : truth.shape[0], : truth.shape[1]].transpose(1, 2, 0)
    result = to_pixels((ycc - _CHROMA_ZERO) @ np.linalg.inv(_TO_YCC).T)
    return psnr_db(squared_error(*(studio_luma(image[2:-2, 2:-2]) for image in (result, truth))))


def _frame_ms(frame: Array, shader: Path | None, count: int, turns: int) -> float:
    """A long run less a short one, which leaves out starting and compiling."""
    short, long = (
        min(_ffmpeg(frame.repeat(frames, 0), shader)[1] for _ in range(turns))
        for frames in (2, 2 + count)
    )
    return (long - short) / count * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path, help="a folder that holds only images")
    parser.add_argument("shaders", nargs="+", metavar="MODEL_OR_GLSL")
    parser.add_argument("--fragment", action="store_true", help="export the fragment form")
    parser.add_argument("--only", choices=("scores", "times"))
    parser.add_argument("--frames", type=int, default=20, help="to time (default: %(default)s)")
    parser.add_argument("--turns", type=int, default=2, help="to take the best time of")
    arguments = parser.parse_args()
    images = (np.asarray(Image.open(path).convert("RGB")) for path in arguments.images.iterdir())
    truths = sorted((crop_to_multiple(image, 2) for image in images), key=len, reverse=True)
    frames, corners = _mosaics(truths)
    timed = frames[:1, :, : _TIMED_SIZE[0], : _TIMED_SIZE[1]]
    columns = [*_INPUTS] * (arguments.only != "times") + ["ms"] * (arguments.only != "scores")
    print(f"| Shader | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    base_ms = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name in ["", *arguments.shaders]:
            shader, cells = Path(name) if name else None, []
            if shader and shader.suffix != ".glsl":
                shader = export(name, folder, format="mpv", fragment=arguments.fragment).path
            for frame in _ffmpeg(frames, shader)[0] if arguments.only != "times" else ():
                places = zip(truths, corners, strict=True)
                cells.append(f"{np.mean([_score(frame, t, *at) for t, at in places]):.2f}")
            if arguments.only != "scores":
                ms = _frame_ms(timed, shader, arguments.frames, arguments.turns)
                base_ms = base_ms if shader else ms
                cells.append(f"{ms - base_ms:.1f}")
            title = shader.stem if shader else "None (Lanczos)"
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
