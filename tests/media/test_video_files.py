"""Pixels, sizes, codecs and containers."""

import io
import os
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ChromaLocation
from media.video_support import (
    MODEL,
    STEADY_MS,
    TIMES_MS,
    copied_packets,
    frames,
    length_s,
    make_video,
    rgba_frame,
    sound,
    times_ms,
    upscaled,
)
from support import command, gap, photo, shared

from pisr.media.options import CODECS, PRESETS
from pisr.media.video.enlarging import planes_of
from pisr.media.video.frames import spaced_frames
from pisr.runtime import PisrError, Upscaler


def hdr_figures(frame):
    display, light = map(frame.side_data.get, ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"))
    ratios = np.frombuffer(bytes(display)[:80] if display else b"", np.int32).reshape(-1, 2)
    return [*ratios[:, 0] / ratios[:, 1], *np.frombuffer(bytes(light or b""), np.uint32)]


def test_sound_subtitles_attachments_chapters_and_timestamps_are_kept(tmp_path):
    source = make_video(tmp_path / "in.mkv", audio="flac", extras=True)
    target = upscaled(source, tmp_path / "out.mkv").path
    assert times_ms(target) == TIMES_MS
    assert copied_packets(target) == copied_packets(source)
    with av.open(target) as result, av.open(source) as original:
        assert [s.type for s in result.streams] == ["video", "audio", "subtitle", "attachment"]
        assert result.streams.attachments[0].data == b"a private note"
        assert result.chapters() == original.chapters() != []
        assert (result.metadata["title"], result.streams.audio[0].language) == ("a face", "fra")


@pytest.mark.parametrize(
    ("ending", "kinds", "said"),
    [
        ("mp4", 3, "srt subtitles become mov_text; left out: attachment"),
        ("webm", 3, "flac audio becomes lossy opus; srt subtitles become webvtt"),
        ("wmv", 2, "attachment, subtitles"),
        ("ts", 2, "flac audio becomes lossy aac; left out: attachment, chapters"),
        ("avi", 2, "attachment, chapters"),
    ],
)
def test_a_named_container_says_what_it_converts_and_leaves_out(tmp_path, ending, kinds, said):
    source = make_video(tmp_path / "in.mkv", times_ms=STEADY_MS, audio="flac", extras=True)
    result = upscaled(source, tmp_path / f"out.{ending}")
    assert said in "; ".join(result.notes)
    assert len(frames(result.path)) == 25
    assert sound(result.path)[1].shape[1] == pytest.approx(48000, abs=2500)
    with av.open(result.path) as container:
        assert len({stream.type for stream in container.streams} - {"data"}) == kinds
        if kinds == 3:
            assert [cue.dialogue for cue in container.decode(subtitles=0)] == [b"hello"]


def test_a_container_gives_way_to_one_that_holds_the_codec(tmp_path):
    source = make_video(tmp_path / "in.webm", "libvpx")
    assert upscaled(source, None).path.name == "in_x2.webm"
    assert upscaled(source, None, codec="h264").path.name == "in_x2.mkv"
    with pytest.raises(PisrError, match="cannot hold h264"):
        upscaled(source, tmp_path / "named.webm", codec="h264")
    with pytest.raises(PisrError, match=r"cannot be written as \.vob"):
        upscaled(source, tmp_path / "named.vob")


@pytest.mark.parametrize("size", [None, (50, 32)])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuv444p", "yuv420p16le"])
def test_a_lossless_codec_holds_exactly_the_librarys_frames(tmp_path, layout, size):
    source = make_video(tmp_path / "in.mkv", "ffv1", layout, (33, 21))
    result = upscaled(source, tmp_path / "out.mkv", codec="ffv1", scale=size and 1.5)
    upscale = Upscaler(MODEL)
    for before, after in zip(frames(source), frames(result.path), strict=True):
        bits = before.format.components[0].bits
        expected = upscale.frame(planes_of(before), size=size, bits=bits)
        assert after.format.name == layout
        assert [gap(*pair) for pair in zip(planes_of(after), expected, strict=True)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("codec", "ending"),
    [("h264", "mp4"), ("hevc", "mov"), ("av1", "mkv"), ("vp9", "webm"), ("prores", "mov")],
)
def test_every_codec_takes_an_odd_size(tmp_path, codec, ending):
    source = make_video(tmp_path / "in.mkv", "ffv1", size=(45, 33))
    made = frames(upscaled(source, tmp_path / f"out.{ending}", scale=3, codec=codec).path)
    assert [(f.width, f.height, round(f.time * 1000)) for f in made] == [
        (135, 99, time) for time in TIMES_MS
    ]


@pytest.mark.parametrize(
    ("options", "turn", "stored"),
    [
        ({"scale": 1.3}, 0, (84, 62)),
        ({"scale": 0.5}, 0, (32, 24)),
        ({"size": (None, 101)}, 0, (134, 100)),
        ({"size": (160, 1000)}, 0, (80, 60)),  # shown twice as wide as it is stored
        ({"size": (1000, 160)}, 90, (160, 120)),
    ],
)
def test_any_size_is_even_and_keeps_the_shape(tmp_path, options, turn, stored):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(turn)

    source = make_video(tmp_path / "in.mp4", prepare=prepare)
    result = upscaled(source, tmp_path / "out.mp4", **options)
    made = frames(result.path)[0]
    assert ((made.width, made.height), made.format.name, made.rotation) == (stored, "yuv420p", turn)
    assert result.size == (stored[::-1] if turn else stored)
    with av.open(result.path) as container:
        assert container.streams.video[0].sample_aspect_ratio == 2


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_frames_are_turned_where_the_container_cannot_say_so(tmp_path, quarters, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)

    source = make_video(tmp_path / "in.mov", "png", "rgb24", prepare=prepare)
    made = frames(upscaled(source, tmp_path / "out.mkv", scale=1, codec="ffv1").path)[0]
    shown = np.rot90(photo(48, 64), quarters)
    assert made.rotation == 0
    assert gap(made.to_ndarray(format="rgb24"), shown[:, ::-1] if mirrored else shown) <= 3


@pytest.mark.parametrize(
    ("codec", "layout"),
    [("libx264", "yuv420p"), ("ffv1", "bgr0"), ("mjpeg", "yuvj422p"), ("ffv1", "gray")],
)
def test_colours_look_the_same_and_are_tagged(tmp_path, codec, layout):
    source = make_video(tmp_path / "in.mkv", codec, layout)
    before, after = frames(source)[0], frames(upscaled(source, tmp_path / "out.mp4").path)[0]
    assert after.colorspace in (1, 5, 6)
    means = [frame.to_ndarray(format="rgb24").mean((0, 1)) for frame in (before, after)]
    assert np.abs(means[0] - means[1]).max() < 2


@pytest.mark.parametrize("siting", ["left", "center", "topleft"])
def test_chroma_siting_is_read_used_and_kept(tmp_path, siting):
    source = make_video(tmp_path / "in.mp4", options={"chroma_sample_location": siting})
    lossy, exact = (upscaled(source, tmp_path / f"{c}.mkv", codec=c) for c in ("h264", "ffv1"))
    assert frames(lossy.path)[0].chroma_location == ChromaLocation[siting.upper()]
    expected = Upscaler(MODEL).frame(planes_of(frames(source)[0]), siting=siting)
    assert gap(planes_of(frames(exact.path)[0])[1], expected[1]) == 0


@pytest.mark.parametrize(("ending", "codec"), [("mov", "prores"), ("mkv", "vp9"), ("webm", "vp9")])
def test_transparency_is_kept_and_hidden_colour_stays_hidden(tmp_path, ending, codec):
    pixels = np.full((48, 64, 4), (200, 40, 40, 255), np.uint8)
    pixels[:, :32] = 0, 255, 0, 0
    source = make_video(tmp_path / "in.mov", "png", "rgba", pixels=pixels)
    result = upscaled(source, tmp_path / f"out.{ending}")
    made = rgba_frame(result.path)
    assert f"lossy {codec}" in result.notes[-1]
    assert gap(made[:, [10, 110], 3], np.tile([0, 255], (96, 1))) <= 2
    assert np.abs(made[made[..., 3] > 100][:, :3] - np.array([200, 40, 40])).max() < 12


def test_transparency_that_cannot_be_kept_lies_on_black(tmp_path):
    pixels = np.full((48, 64, 4), (255, 255, 255, 64), np.uint8)
    source = make_video(tmp_path / "in.mov", "png", "rgba", pixels=pixels)
    result = upscaled(source, tmp_path / "out.mp4")
    assert "left out: transparency" in result.notes
    assert rgba_frame(result.path)[..., :3].mean() == pytest.approx(64, abs=2)


@pytest.mark.parametrize(
    ("layout", "ending"), [("yuv420p10le", "webm"), ("yuv444p12le", "mp4"), ("yuv444p16le", "mkv")]
)
def test_the_default_codec_holds_the_depth(tmp_path, layout, ending):
    source = make_video(tmp_path / "in.mkv", "ffv1", layout)
    assert frames(upscaled(source, tmp_path / f"out.{ending}").path)[0].format.name == layout


def test_interlaced_video_is_deinterlaced(tmp_path):
    source = make_video(tmp_path / "in.mkv", options={"x264-params": "tff=1"})
    result = upscaled(source, tmp_path / "out.mkv")
    assert [(round(f.time * 1000), f.interlaced_frame) for f in frames(result.path)] == [
        (time, False) for time in TIMES_MS
    ]
    assert "deinterlaced" in result.notes


@pytest.mark.parametrize("name", ["testvid_1022ms", "*rot90", "*slow_motion", "*clli", "bbb*"])
def test_real_videos_keep_their_timing_and_tags(tmp_path, name):
    (source,) = shared("formats/video").glob(f"{name}.mp4")
    target = upscaled(source, tmp_path, scale=0.25, preset="ultrafast").path
    assert (target.suffix, copied_packets(target)) == (".mp4", copied_packets(source))
    with av.open(source) as old, av.open(target) as new:
        aspects = [c.streams.video[0].sample_aspect_ratio or 1 for c in (old, new)]
        assert aspects[0] == aspects[1]
        assert new.duration == pytest.approx(old.duration, abs=2000)
        for before, after in zip(old.decode(video=0), new.decode(video=0), strict=True):
            assert (after.width * 4, after.time, after.rotation, after.format.name) == (
                before.width,
                before.time,
                before.rotation,
                before.format.name,
            )
            assert after.color_range == (before.color_range or 1)
            assert after.colorspace == (6 if before.colorspace == 2 else before.colorspace)
            assert before.color_trc in (2, after.color_trc)
            assert hdr_figures(after) == pytest.approx(hdr_figures(before), abs=1e-4)


def test_a_slide_show_keeps_its_length_in_mp4(tmp_path):
    source = make_video(tmp_path / "in.mkv", times_ms=[0, 40, 80, 5000, 9000, 20_000])
    target = upscaled(source, tmp_path / "out.mp4").path
    assert times_ms(target) == times_ms(source)
    assert length_s(target) == pytest.approx(20.04, abs=0.002)


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_takes_the_fastest_and_the_slowest_preset(tmp_path, codec):
    source = make_video(tmp_path / "in.mkv", size=(32, 32))
    fast, slow = (
        upscaled(source, tmp_path / f"{preset}.mkv", codec=codec, preset=preset).path
        for preset in (PRESETS[0], PRESETS[-1])
    )
    assert times_ms(fast) == times_ms(slow) == TIMES_MS
    assert codec != "h264" or slow.stat().st_size < fast.stat().st_size


@pytest.mark.parametrize(
    ("name", "muxing", "options"),
    [("in.ts", None, []), ("in.mp4", {"movflags": "faststart"}, ["--format", "mp4"])],
)
def test_video_goes_from_pipe_to_pipe(tmp_path, name, muxing, options):
    source = make_video(tmp_path / name, times_ms=STEADY_MS, audio="aac", muxing=muxing)
    line = command("pisr-upscale", "-", "-o", "-", "--model", MODEL, *options)
    piped = subprocess.run(line, input=source.read_bytes(), capture_output=True, check=True).stdout
    direct = upscaled(source, tmp_path / "out.mkv").path
    for made, expected in zip(frames(io.BytesIO(piped)), frames(direct), strict=True):
        assert gap(made.to_ndarray(), expected.to_ndarray()) == 0
    assert np.array_equal(sound(io.BytesIO(piped))[1][:, :40000], sound(source)[1][:, :40000])


def test_an_mp4_with_its_index_last_is_refused_on_a_pipe(tmp_path):
    source, pipe = make_video(tmp_path / "in.mp4"), tmp_path / "pipe"
    os.mkfifo(pipe)
    with (
        subprocess.Popen(["cp", source, pipe]),
        pytest.raises(PisrError, match="index at the end"),
    ):
        upscaled(pipe, tmp_path / "out.mkv")


def test_a_job_reports_progress_prints_nothing_and_changes_no_setting(tmp_path, capfd):
    def settings():
        return dict(os.environ), av.logging.get_level(), av.logging.get_skip_repeated()

    source, before, updates = make_video(tmp_path / "in.mp4"), settings(), []
    upscaled(source, tmp_path / "out.mp4", codec="av1", progress=updates.append)
    assert [(update.done, update.total) for update in updates] == [(n, 6) for n in range(1, 7)]
    assert (settings(), *capfd.readouterr()) == (before, "", "")


@pytest.mark.parametrize("step_ms", [40, 4000])
def test_spaced_frames_are_spread_through_the_file(tmp_path, step_ms):
    times = range(0, 12 * step_ms, step_ms)
    source = make_video(tmp_path / "in.mov", "png", "rgb24", times_ms=times)
    every = [np.roll(photo(48, 64), number, 1) for number in range(12)]
    found = [[gap(a, b) for b in every].index(0) for a in spaced_frames(source, 3)]
    assert found == pytest.approx([2, 6, 10], abs=1)
    assert len(list(spaced_frames(source, 50))) == 12


def test_edges_that_the_container_hides_are_cropped(tmp_path):
    source = make_video(tmp_path / "in.mkv", "ffv1")
    display_unit, crop_bottom = b"\x54\xb2\x81\x04", b"\x54\xaa\x81\x04"
    source.write_bytes(source.read_bytes().replace(display_unit, crop_bottom, 1))
    made = frames(upscaled(source, None, codec="ffv1", scale=1).path)[0]
    assert gap(planes_of(made)[0], planes_of(frames(source)[0])[0][:44]) == 0
