"""Timings of image files, through pisr-upscale and upscale_file."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

from inputs import photo, write_thumbnails
from PIL import Image
from report import calls_of, command, heading, line, once_ms, timed

from pisr.media import upscale_file

_PILLOW = """
import sys; from PIL import Image
image = Image.open(sys.argv[1])
image.resize((image.width * 2, image.height * 2), Image.Resampling.LANCZOS).save(sys.argv[2])
"""
_NEW_PALETTE = "scale=iw*2:ih*2:flags=lanczos,split[a][b];[a]palettegen[p];[b][p]paletteuse"
_upscale = partial(command, "pisr-upscale", "--force")


def _time_check(source: Path, codec: str) -> None:
    """The check is all that happens between the encoder's return and check_output's."""
    names = f"pisr.media.image.{codec}.write", "pisr.media.image.writer.check_output"
    shares = []
    for _ in range(3):
        with calls_of(*names) as calls:
            whole_ms = once_ms(partial(upscale_file, source, force=True))
        shares.append(1e5 * (calls[-1].end - calls[-2].end) / whole_ms)
    line(f"the output check's share, {source.name}", sorted(shares)[1], "%", target="3% at most")


def _time_animations(folder: Path) -> None:
    first, *rest = (Image.fromarray(photo(380, 240)[:, shift : shift + 320]) for shift in range(60))
    gif, webp, ffmpeg = folder / "moving.gif", folder / "moving.webp", None
    for path in (gif, webp):
        first.save(path, save_all=True, append_images=rest, duration=40)
    if shutil.which("ffmpeg"):
        words = ["ffmpeg", "-i", str(gif), "-lavfi", _NEW_PALETTE, str(folder / "ffmpeg.gif")]
        run = partial(subprocess.run, words, input=b"", check=True, capture_output=True)
        ffmpeg = "ffmpeg, with a new palette", once_ms(run)
    target = "2 at most" if ffmpeg else ""
    line("animated gif, 320x240, 60 frames", once_ms(_upscale(gif)), "ms", ffmpeg, target)
    line("animated webp, 320x240, 60 frames", once_ms(_upscale(webp)))


def time_images(folder: Path) -> None:
    heading("Image files, by pisr-upscale as a whole process, on the default threads")
    small, large = folder / "small.jpg", folder / "large.jpg"
    Image.fromarray(photo(200, 150)).save(small)
    Image.fromarray(photo(4000, 3000)).save(large, quality=90)
    imports = command("python", "-c", "import numpy, cv2, pyvips, ai_edge_litert.interpreter")
    timed("pisr-upscale, 200x150 JPEG", _upscale(small), ("its imports", imports), "1.5 at most")
    function = partial(upscale_file, small, force=True)
    timed("upscale_file, 200x150 JPEG", function, ("the command", _upscale(small)), runs=3)

    pillow = "Pillow's Lanczos", once_ms(command("python", "-c", _PILLOW, large, folder / "p.png"))
    png_ms = once_ms(_upscale(large, "--format", "png"))
    line("12 MP JPEG to PNG", png_ms, "ms", pillow, "0.5 at most")
    line("12 MP JPEG to JPEG", jpeg_ms := once_ms(_upscale(large)))
    for case, call in (
        ("by upscale_file", partial(upscale_file, large, force=True)),
        ("through pipes", _upscale("-", "-o", "-", stdin=large.read_bytes())),
        ("with --scale 1.5", _upscale(large, "--scale", 1.5)),
        ("with --size 1920x1080", _upscale(large, "--size", "1920x1080")),
        ("with --strength 0.5", _upscale(large, "--strength", 0.5)),
    ):
        line(f"the same, {case}", once_ms(call), "ms", ("that", jpeg_ms))

    thumbnails = write_thumbnails(folder / "thumbnails", 1000)
    line("1,000 thumbnails, each of another size", once_ms(_upscale(thumbnails)))
    _time_animations(folder)
    for suffix, codec in ((".jpg", "jpeg"), (".png", "png"), (".webp", "webp")):
        Image.fromarray(photo(640, 480)).save(source := folder / f"640x480{suffix}")
        _time_check(source, codec)
