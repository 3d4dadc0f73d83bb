import struct
import zlib

import numpy as np
import png
import pytest
import pyvips
from media.image_support import MODEL, saved, timeline
from PIL import Image, PngImagePlugin
from support import gap, noise, photo, psnr, shared

from pisr.media import upscale_file
from pisr.runtime import PisrError, Upscaler
from pisr.runtime.stream import Stream

ENDINGS = [".gif", ".webp", ".png", ".avif"]


def animated(path, frames, **options):
    more = [Image.fromarray(frame) for frame in frames[1:]]
    return saved(path, frames[0], append_images=more, **{"duration": 40} | options)


def flat(*colours):
    return [np.asarray(Image.new("RGB", (16, 12), colour)) for colour in colours]


def pointer(channels=3):
    """A dot that moves over a photo, which is clear at the left if it has alpha."""
    frames = [np.dstack([photo(), np.full((96, 128), 255, np.uint8)]) for _ in range(4)]
    for number, frame in enumerate(frames):
        frame[:, :30] = 0
        frame[41:50, 13 + 9 * number : 22 + 9 * number] = 255
    return [np.ascontiguousarray(frame[..., :channels]) for frame in frames]


@pytest.mark.parametrize("target", ENDINGS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_animations_keep_every_frame_and_duration(tmp_path, upscaled, ending, target):
    source = animated(
        tmp_path / f"in{ending}", flat("red", "lime", "blue"), duration=[30, 500, 70], lossless=True
    )
    frames = timeline(upscaled(source, target))
    assert [duration for _, duration in frames] == [30, 500, 70]
    assert [(f.shape, f[9, 9, :3].argmax()) for f, _ in frames] == [
        ((24, 32, 4), i) for i in range(3)
    ]


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("ending", [".png", ".webp"])
def test_each_frame_is_exactly_the_librarys_result(
    tmp_path, upscaled, monkeypatch, ending, channels
):
    frames, streamed, call = pointer(channels), [], Stream.__call__
    monkeypatch.setattr(Stream, "__call__", lambda *a, **k: streamed.append(a) or call(*a, **k))
    result = upscaled(animated(tmp_path / "in.png", frames), ending, "--scale", "1.5")
    assert len(streamed) == len(frames)
    for frame, (found, _) in zip(frames, timeline(result), strict=True):
        wanted = Image.fromarray(Upscaler(MODEL)(frame, size=(192, 144))).convert("RGBA")
        assert gap(Image.fromarray(found).convert("RGBa"), wanted.convert("RGBa")) == 0


@pytest.mark.parametrize("channels", [3, 4])
def test_a_gif_is_close_in_every_frame_and_leaves_no_trails(tmp_path, upscaled, channels):
    frames = pointer(channels)
    frames.append(np.dstack([255 - frames[0][..., :3], frames[0][..., 3:]]))  # other colours
    result = upscaled(animated(tmp_path / "in.png", frames), ".gif")
    for frame, (found, _) in zip(frames, timeline(result), strict=True):
        wanted = np.asarray(Image.fromarray(Upscaler(MODEL)(frame)).convert("RGBA"))
        shown = wanted[..., 3] >= 128
        assert gap(found[..., 3], shown * 255) == 0
        assert psnr(found[shown][:, :3], wanted[shown][:, :3]) > 34


def test_flat_colours_stay_exact_in_a_gif(tmp_path, upscaled):
    frames = [photo().copy() for _ in range(2)]
    frames[0][:40], frames[1][:40] = (255, 255, 255), (31, 127, 203)
    result = timeline(upscaled(animated(tmp_path / "in.png", frames), ".gif"))
    assert [tuple(frame[2, 99, :3]) for frame, _ in result] == [(255, 255, 255), (31, 127, 203)]


def test_a_small_detail_keeps_its_colour_in_a_large_gif(tmp_path, upscaled):
    pixels = np.full((700, 700, 3), 255, np.uint8)
    pixels[300:303, 300:303] = 200, 0, 0
    result = upscaled(saved(tmp_path / "in.png", pixels), ".gif", "--scale", "1")
    assert gap(Image.open(result).convert("RGB"), pixels) == 0


def test_rounding_to_a_gifs_hundredths_keeps_the_length(tmp_path, upscaled):
    source = animated(tmp_path / "in.png", [noise(4, 4, 3, seed=n) for n in range(30)], duration=33)
    assert sum(ms for _, ms in timeline(upscaled(source, ".gif"))) == 990


@pytest.mark.parametrize("duration_ms", [0, 10, 70_000])
@pytest.mark.parametrize("target", ENDINGS)
def test_very_short_and_very_long_frames_stay_so(tmp_path, upscaled, target, duration_ms):
    durations = [duration_ms, 50]
    source = animated(tmp_path / "in.gif", flat("red", "blue"), duration=durations, disposal=1)
    assert [ms or 0 for _, ms in timeline(upscaled(source, target))] == pytest.approx(
        durations, abs=1
    )


@pytest.mark.parametrize("plays", [0, 1, 3])
@pytest.mark.parametrize("through", ENDINGS)
def test_the_loop_count_is_kept(tmp_path, through, plays):
    source = animated(tmp_path / "in.png", flat("red", "blue"), loop=plays)
    middle = upscale_file(source, tmp_path / f"a{through}", model=MODEL).path
    assert Image.open(upscale_file(middle, format="png", model=MODEL).path).info["loop"] == plays
    if through == ".gif":  # which counts repeats
        assert Image.open(middle).info.get("loop") == {0: 0, 1: None, 3: 2}[plays]


def test_an_avif_from_libavif_that_plays_three_times_still_does(upscaled):
    def track_and_edit_ticks(data):
        return data[data.index(b"tkhd") + 32 :][:8], data[data.index(b"elst") + 12 :][:8]

    result = upscaled(shared("cases/images/plays-3-times.avif")).read_bytes()
    total, once = map(int.from_bytes, track_and_edit_ticks(result))
    assert total == 3 * once


def write_apng(path, size, colour_type, parts):
    """`parts` are (16-bit pixels, left, top, dispose, blend)."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", *size, 16, colour_type, 0, 0, 0)),
        (b"acTL", struct.pack(">II", len(parts), 0)),
    ]
    for n, (pixels, left, top, *operations) in enumerate(parts):
        box = *pixels.shape[1::-1], left, top
        data = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
        chunks.append((b"fcTL", struct.pack(">5I2H2B", max(2 * n - 1, 0), *box, 1, 9, *operations)))
        chunks.append((b"fdAT", (2 * n).to_bytes(4) + data) if n else (b"IDAT", data))
    with path.open("wb") as file:
        png.write_chunks(file, [*chunks, (b"IEND", b"")])
    return path


@pytest.mark.parametrize(("colour_type", "channels"), [(0, ()), (2, (3,))])
def test_16_bit_animations_keep_their_depth_and_their_repeated_frames(
    tmp_path, upscaled, colour_type, channels
):
    pixels = noise(9, 12, *channels, dtype=np.uint16)
    source = write_apng(tmp_path / "in.png", (12, 9), colour_type, [(pixels, 0, 0, 0, 0)] * 3)
    assert Image.open(upscaled(source)).n_frames == 3
    pages = pyvips.Image.new_from_file(upscaled(tmp_path / "out.png", ".tif", "--scale", "1"), n=-1)
    assert gap(pages.numpy(), np.vstack([Upscaler(MODEL)(pixels)] * 3)) == 0


def test_half_clear_frames_are_blended_by_the_standard(tmp_path, upscaled):
    red, blue = (
        np.full((4, 4, 4), c, np.uint16) for c in ([65535, 0, 0, 32768], [0, 0, 65535, 32768])
    )
    source = write_apng(tmp_path / "in.png", (4, 4), 6, [(red, 0, 0, 0, 0), (blue, 0, 0, 0, 1)])
    second = pyvips.Image.new_from_file(upscaled(source, ".tif"), page=1).numpy()
    assert second[3, 3] / 65535 == pytest.approx([1 / 3, 0, 2 / 3, 0.75], abs=0.005)


@pytest.mark.parametrize("disposal", list(PngImagePlugin.Disposal))
def test_each_way_to_dispose_of_a_frame_is_followed(tmp_path, upscaled, disposal):
    source = animated(tmp_path / "in.png", pointer(4), disposal=disposal)
    for (before, _), (after, _) in zip(
        timeline(source), timeline(upscaled(source, None, "--scale", "1")), strict=True
    ):
        assert gap(after[..., 3], before[..., 3]) == 0


@pytest.mark.parametrize("share", [0.4, 0.7, 0.95])
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_animation_that_is_cut_short_is_refused(tmp_path, ending, share):
    source = animated(tmp_path / f"in{ending}", [noise(32, 32, 3, seed=n) for n in range(6)])
    source.write_bytes(source.read_bytes()[: int(source.stat().st_size * share)])
    with pytest.raises(PisrError, match="truncated"):
        upscale_file(source, model=MODEL)
    assert list(tmp_path.iterdir()) == [source]


def test_formats_without_animation_say_what_became_of_the_frames(tmp_path):
    source = animated(tmp_path / "in.gif", flat("red", "lime", "blue"))
    still, pages = (upscale_file(source, format=f, model=MODEL) for f in ("bmp", "tif"))
    assert still.notes == ("BMP holds one frame, so all but the first are left out",)
    assert pages.notes == ("TIFF holds no timing, so the frames are pages",)
    assert (still.frames, pages.frames, Image.open(pages.path).n_frames) == (1, 3, 3)
    assert len(timeline(upscale_file(pages.path, format="gif", model=MODEL).path)) == 3
