"""The shaders in ffmpeg and mpv, on software renderers.

Both drop a shader that does not compile and carry on, so every test compares pixels.
"""

import shlex
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image
from support import examples, photo, run

from pisr.export import export
from pisr.export.strength import with_strength
from pisr.networks import graph as ops
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import catalog

pytestmark = pytest.mark.shaders
both_forms = pytest.mark.parametrize("fragment", [False, True], ids=["compute", "fragment"])
LIMIT = 1.5  # levels from the float model
LIGHT_MODELS = [name for name in catalog.bundled_names() if name.startswith(("tiny", "small"))]
PLANE = np.ascontiguousarray(photo(75, 101)[..., 1])
SCREENSHOT = """
mp.register_event("playback-restart", function()
    mp.add_timeout(0.2, function()
        mp.commandv("screenshot-to-file", "window.png", "window")
        mp.command("quit")
    end)
end)
"""


def in_torch(checkpoint, plane, strength=1.0, peak=255):
    graph = with_strength(graph_for(checkpoint.student, "luma"), strength)
    image = torch.tensor(plane / peak, dtype=torch.float32)[None, None]
    return ops.upscale(graph, image)[0, 0].clamp(0, 1).numpy() * peak


def in_ffmpeg(shader, plane, scale, pixels="yuv444p", grey=128, levels="pc"):
    height, width = plane.shape
    chroma = plane.size if "444" in pixels else -(-height // 2) * -(-width // 2)
    frame = plane.tobytes() + np.full(2 * chroma, grey, plane.dtype).tobytes()
    options = f"w=iw*{scale}:h=ih*{scale}:format={pixels}:dithering=none"
    options += f":custom_shader_path={shader}" if shader else ""
    line = "ffmpeg -v error -init_hw_device vulkan=gpu,disable_multiplane=1 -f rawvideo"
    line += f" -pix_fmt {pixels} -color_range {levels} -s {width}x{height} -i -"
    line += f" -vf hwupload,libplacebo={options},hwdownload,format={pixels} -f rawvideo -"
    done = subprocess.run(line.split(), input=frame, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    shape = int(height * scale), int(width * scale)
    return np.frombuffer(done.stdout, plane.dtype, shape[0] * shape[1]).reshape(shape)


def worst(checkpoint, folder, plane=PLANE, strength=1.0, **options):
    shader = export(checkpoint, folder, format="mpv", strength=strength, **options).path
    result = in_ffmpeg(shader, plane, checkpoint.spec.scale)
    return np.abs(result - in_torch(checkpoint, plane, strength)).max()


@pytest.mark.parametrize("name", LIGHT_MODELS)
def test_every_tiny_and_small_model_matches_pytorch(name, tmp_path):
    assert worst(Checkpoint.load(name), tmp_path) <= LIMIT


@both_forms
@pytest.mark.parametrize(
    "spec",
    [
        {"channels": 4, "kernels": (3, 3)},
        {"scale": 3, "channels": 6, "kernels": (3, 1, 2, 2)},
        {"scale": 4, "input": "rgb", "channels": 12, "kernels": (2, 2)},
        {"family": "unet", "input": "rgb", "widths": (8, 12), "depths": (2, 1, 1)},
        {"family": "unet", "widths": (4, 6, 8), "depths": (2, 0, 1, 1, 1)},
        {"family": "vdsr", "scale": 3, "channels": 4, "kernels": (3, 3, 3)},
    ],
    ids=str,
)
def test_any_architecture_matches_pytorch(shaken, spec, fragment, tmp_path):
    assert worst(shaken(**spec), tmp_path, fragment=fragment) <= LIMIT


def test_prelu_matches_pytorch(tmp_path):
    assert worst(Checkpoint.load("fsrcnn-x2-bicubic"), tmp_path) <= LIMIT


@both_forms
@pytest.mark.parametrize("strength", [0.5, 2])
def test_a_fixed_strength_matches_pytorch(strength, fragment, tmp_path):
    tiny = Checkpoint.load("tiny-x2")
    assert worst(tiny, tmp_path, strength=strength, fragment=fragment) <= LIMIT


@both_forms
def test_video_formats_and_extreme_images_match_pytorch(fragment, tmp_path):
    tiny = Checkpoint.load("tiny-x2")
    shader = export(tiny, tmp_path, format="mpv", fragment=fragment).path
    studio = (16 + PLANE[:74, :100] * (219 / 255)).astype(np.uint8)
    result = in_ffmpeg(shader, studio, 2, "yuv420p", levels="tv")
    assert np.abs(result - in_torch(tiny, studio)).max() <= LIMIT

    deep = 4 * studio.astype(np.uint16) + PLANE[:74, :100] % 4
    result = in_ffmpeg(shader, deep, 2, "yuv420p10le", grey=512, levels="tv")
    assert np.abs(result - in_torch(tiny, deep, peak=1023)).max() <= 4 * LIMIT

    specks = 255 * np.random.default_rng(0).integers(0, 2, (3, 131), np.uint8)
    assert np.abs(in_ffmpeg(shader, specks, 2) - in_torch(tiny, specks)).max() <= LIMIT
    assert (in_ffmpeg(shader, np.full((9, 7), 200, np.uint8), 2) == 200).all()


@pytest.mark.parametrize(("scale", "runs"), [(0.5, False), (1, False), (1.25, True)])
def test_it_runs_only_when_enlarging(scale, runs, tmp_path):
    shader, plane = export("tiny-x2", tmp_path, format="mpv").path, PLANE[:72, :100]
    assert (in_ffmpeg(shader, plane, scale) != in_ffmpeg(None, plane, scale)).any() == runs


@pytest.mark.parametrize(
    ("options", "fragment", "turns"),
    [
        ("--vo=gpu", False, 0),
        ("--vo=gpu", False, 1),
        ("--vo=gpu", False, 2),
        ("--vo=gpu --opengl-es=yes", True, 3),
        ("--vo=gpu-next", False, 1),
    ],
)
def test_mpv_shows_the_model_s_pixels_at_any_rotation(options, fragment, turns, tmp_path):
    tiny = Checkpoint.load("tiny-x2")
    export(tiny, tmp_path / "pisr.glsl", format="mpv", fragment=fragment)
    header = "YUV4MPEG2 W{1} H{0} F25:1 A1:1 C444 XCOLORRANGE=FULL\nFRAME\n".format(*PLANE.shape)
    frame = PLANE.tobytes() + b"\x80" * 2 * PLANE.size
    (tmp_path / "in.y4m").write_bytes(header.encode() + frame)
    (tmp_path / "screenshot.lua").write_text(SCREENSHOT)
    turned = np.rot90(PLANE, -turns).copy()
    line = "xvfb-run -a mpv --no-config --gpu-context=x11egl --gpu-sw=yes --dither-depth=no --pause"
    line += " --no-osc --osd-level=0 --screenshot-high-bit-depth=no --script=screenshot.lua"
    line += f" --geometry={2 * turned.shape[1]}x{2 * turned.shape[0]} --video-rotate={90 * turns}"
    run(*f"{line} {options} --glsl-shader=pisr.glsl in.y4m".split(), cwd=tmp_path, timeout=120)
    shown = np.asarray(Image.open(tmp_path / "window.png"))[..., 1]
    # --vo=gpu rotates before the shader, and --vo=gpu-next after it.
    expected = (
        np.rot90(in_torch(tiny, PLANE), -turns) if "next" in options else in_torch(tiny, turned)
    )
    assert np.abs(shown - expected).max() <= LIMIT


def test_the_manual_s_ffmpeg_command_runs_the_model(tmp_path):
    (block,) = (block for block in examples("docs/mpv.md", "sh") if block.startswith("ffmpeg"))
    small = Checkpoint.load("small-x2")
    export(small, tmp_path / "small-x2.glsl", format="mpv")
    Image.fromarray(photo()).save(tmp_path / "in.png")
    run(*shlex.split("ffmpeg -i in.png -pix_fmt yuv420p in.mp4"), cwd=tmp_path)
    run("bash", "-c", block.replace("-crf 18", "-crf 0"), cwd=tmp_path)
    for name in ("in", "out"):
        run("ffmpeg", "-i", f"{name}.mp4", f"{name}.yuv", cwd=tmp_path)
    source = np.fromfile(tmp_path / "in.yuv", np.uint8, 96 * 128).reshape(96, 128)
    result = np.fromfile(tmp_path / "out.yuv", np.uint8, 192 * 256).reshape(192, 256)
    assert np.abs(result - in_torch(small, source)).max() <= LIMIT
