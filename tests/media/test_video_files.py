from fractions import Fraction

import av
import numpy as np
import pytest
from support import gap, photo, shared

from pisr.media.cli import main
from pisr.media.video import planes_of
from pisr.media.video_encoder import siting_of
from pisr.runtime import Upscaler

TIMES_MS = [500, 540, 700, 733, 1200, 1240]
SUBTITLES = "1\n00:00:00,600 --> 00:00:01,000\nhello\n\n"


def make_video(
    path, codec="libx264", layout="yuv420p", size=(64, 48), extras=False, options=None, muxing=None
):
    with av.open(path, "w", container_options=muxing) as output:
        video = output.add_stream(codec, 25, options, width=size[0], height=size[1], pix_fmt=layout)
        video.codec_context.time_base = video.time_base = Fraction(1, 1000)
        if extras:
            audio = output.add_stream("flac", 8000, layout="mono")
            audio.metadata["language"], output.metadata["title"] = "fra", "a face"
            path.with_suffix(".srt").write_text(SUBTITLES)
            text = av.open(path.with_suffix(".srt"))
            subtitles = output.add_stream_from_template(text.streams[0])
            chapter = {"id": 1, "start": 0, "end": 900, "time_base": Fraction(1, 1000)}
            output.set_chapters([chapter | {"metadata": {"title": "one"}}])
            line = next(text.demux())
            line.stream = subtitles
            output.mux(line)
            sound = av.AudioFrame.from_ndarray(np.arange(8000, dtype=np.int16)[None], "s16", "mono")
            sound.sample_rate, sound.pts = 8000, 0
            output.mux([*audio.encode(sound), *audio.encode(None)])
        for number, time_ms in enumerate(TIMES_MS):
            pixels = np.roll(photo(size[1], size[0]), number, 1)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
    return path


def frames(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def copied_packets(path):
    with av.open(path) as container:
        found = [p for p in container.demux() if p.stream.type != "video" and p.size]
        return sorted((p.stream.index, p.pts * p.time_base, bytes(p)) for p in found)


def hdr_figures(frame):
    display, light = map(frame.side_data.get, ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"))
    ratios = np.frombuffer(bytes(display)[:80] if display else b"", np.int32).reshape(-1, 2)
    return [*ratios[:, 0] / ratios[:, 1], *np.frombuffer(bytes(light or b""), np.uint32)]


def upscaled(source, target, *options):
    assert main([str(source), "-o", str(target), *options]) == 0
    return target


def test_sound_subtitles_chapters_and_timestamps_are_kept(tmp_path):
    source = make_video(tmp_path / "in.mkv", extras=True)
    target = upscaled(source, tmp_path / "out.mkv")
    assert [round(frame.time * 1000) for frame in frames(target)] == TIMES_MS
    assert copied_packets(target) == copied_packets(source)
    with av.open(target) as result, av.open(source) as original:
        assert [stream.type for stream in result.streams] == ["video", "audio", "subtitle"]
        assert result.chapters() == original.chapters() != []
        assert (result.metadata["title"], result.streams.audio[0].language) == ("a face", "fra")


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuv444p"])
def test_a_lossless_codec_holds_exactly_the_librarys_frames(tmp_path, layout):
    source = make_video(tmp_path / "in.mkv", "ffv1", layout, (33, 21))
    before, after = (
        frames(source)[2],
        frames(upscaled(source, tmp_path / "out.mkv", "--codec", "ffv1"))[2],
    )
    expected = Upscaler().frame(planes_of(before), bits=before.format.components[0].bits)
    assert after.format.name == layout
    assert [gap(*pair) for pair in zip(planes_of(after), expected, strict=True)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("codec", "ending"), [("h264", "mp4"), ("hevc", "mov"), ("av1", "mkv"), ("vp9", "webm")]
)
def test_every_codec_takes_an_odd_size(tmp_path, codec, ending):
    source = make_video(tmp_path / "in.mkv", "ffv1", size=(45, 33))
    made = frames(upscaled(source, tmp_path / f"out.{ending}", "--scale", "3", "--codec", codec))
    assert [(f.width, f.height, round(f.time * 1000)) for f in made] == [
        (135, 99, t) for t in TIMES_MS
    ]


@pytest.mark.parametrize(
    ("codec", "layout"),
    [("libx264", "yuv420p"), ("ffv1", "bgr0"), ("mjpeg", "yuvj422p"), ("ffv1", "gray")],
)
def test_colours_look_the_same_and_are_tagged(tmp_path, codec, layout):
    source = make_video(tmp_path / "in.mkv", codec, layout)
    before, after = frames(source)[0], frames(upscaled(source, tmp_path / "out.mp4"))[0]
    assert after.colorspace in (1, 5, 6)
    means = [frame.to_ndarray(format="rgb24").mean((0, 1)) for frame in (before, after)]
    assert np.abs(means[0] - means[1]).max() < 2


@pytest.mark.parametrize("siting", ["left", "center", "topleft"])
def test_chroma_siting_is_read_and_kept(tmp_path, siting):
    source = make_video(tmp_path / "in.mp4", options={"chroma_sample_location": siting})
    assert siting_of(frames(upscaled(source, tmp_path / "out.mp4"))[0]) == siting


def test_interlaced_video_is_deinterlaced(tmp_path, capsys):
    source = make_video(tmp_path / "in.mkv", options={"x264-params": "tff=1"})
    made = frames(upscaled(source, tmp_path / "out.mkv"))
    assert [(round(f.time * 1000), f.interlaced_frame) for f in made] == [
        (t, False) for t in TIMES_MS
    ]
    assert "deinterlaced" in capsys.readouterr().out


def test_bad_video_jobs_fail_early_and_leave_nothing(tmp_path, fails):
    source = make_video(tmp_path / "in.mkv", "ffv1", extras=True)
    cut = make_video(tmp_path / "cut.mkv", "ffv1")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    (tmp_path / "text.mp4").write_text("hello")
    before = set(tmp_path.iterdir())
    assert "cannot hold h264" in fails(main, source, "-o", tmp_path / "a.webm", "--codec", "h264")
    assert "name the output .mkv" in fails(main, source, "-o", tmp_path / "a.webm")
    assert "truncated" in fails(main, cut)
    assert "not a video" in fails(main, tmp_path / "text.mp4")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("name", ["testvid_1022ms", "*rot90", "*slow_motion", "*clli", "bbb*"])
def test_real_videos_keep_their_timing_and_tags(tmp_path, name):
    (source,) = shared("formats/video").glob(f"{name}.mp4")
    target = upscaled(source, tmp_path / "out.mp4", "--model", "tiny-x2", "--crf", "35")
    assert copied_packets(target) == copied_packets(source)
    with av.open(source) as old, av.open(target) as new:
        aspects = [c.streams.video[0].sample_aspect_ratio or 1 for c in (old, new)]
        assert aspects[0] == aspects[1]
        assert new.duration == pytest.approx(old.duration, abs=2000)
        for before, after in zip(old.decode(video=0), new.decode(video=0), strict=True):
            assert (after.width, after.time, after.rotation) == (
                2 * before.width,
                before.time,
                before.rotation,
            )
            assert (after.format.name, after.color_range) == (
                before.format.name,
                before.color_range or 1,
            )
            assert after.colorspace == (6 if before.colorspace == 2 else before.colorspace)
            assert before.color_trc in (2, after.color_trc)
            assert hdr_figures(after) == pytest.approx(hdr_figures(before), abs=1e-4)


def test_an_mp4_that_lacks_only_its_last_bytes_is_refused(tmp_path, fails):
    source = make_video(tmp_path / "in.mp4", muxing={"movflags": "faststart"})
    source.write_bytes(source.read_bytes()[:-5])
    assert "truncated" in fails(main, source)
