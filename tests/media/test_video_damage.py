"""Damage is an error, and a healthy file that only looks odd is not."""

from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from media.video_support import STEADY_MS, frames, length_s, make_video, sound, times_ms, upscaled

from pisr.media.video import encoding
from pisr.runtime import PisrError

KINDS = {
    "in.mkv": ("libx264", None),
    "in.webm": ("libvpx", None),
    "in.mp4": ("libx264", {"movflags": "faststart"}),
    "in.mov": ("libx265", {"movflags": "frag_keyframe+empty_moov"}),
    "in.avi": ("mpeg4", None),
    "in.flv": ("flv", None),
    "in.ts": ("libx264", None),
    "in.y4m": ("wrapped_avframe", None),
}


def healthy(folder, name):
    codec, muxing = KINDS[name]
    options = {"g": "5"} | ({"x265-params": "log-level=none"} if codec == "libx265" else {})
    return make_video(folder / name, codec, times_ms=STEADY_MS, options=options, muxing=muxing)


def recording(path, **options):
    return make_video(path, times_ms=STEADY_MS, audio="aac", options={"g": "10"}, **options)


@pytest.mark.parametrize("harm", ["cut", "hole"])
@pytest.mark.parametrize("name", KINDS)
def test_damage_is_refused_and_leaves_nothing(tmp_path, name, harm):
    source = healthy(tmp_path, name)
    assert upscaled(source, tmp_path / "whole.mkv").frames == 25
    content = source.read_bytes()
    start, end = len(content) * 7 // 10 | 1, len(content) * 8 // 10
    source.write_bytes(content[:start] + (bytes(end - start) + content[end:]) * (harm == "hole"))
    with pytest.raises(PisrError, match=f"{name} is damaged or truncated"):
        upscaled(source, tmp_path / "out.mkv")
    assert {path.name for path in tmp_path.iterdir()} == {name, "whole.mkv"}


def test_an_mp4_that_lacks_only_its_last_bytes_is_refused(tmp_path):
    source = healthy(tmp_path, "in.mp4")
    source.write_bytes(source.read_bytes()[:-5])
    with pytest.raises(PisrError, match="truncated"):
        upscaled(source, None)


def test_matroska_that_stops_between_two_clusters_is_refused(tmp_path):
    source = make_video(tmp_path / "in.mkv", muxing={"cluster_time_limit": "100"})
    content = source.read_bytes()
    source.write_bytes(content[: content.rindex(b"\x1f\x43\xb6\x75")])
    with pytest.raises(PisrError, match="truncated"):
        upscaled(source, None)


def test_one_files_damage_is_not_blamed_on_another_in_the_next_thread(tmp_path):
    good, bad = healthy(tmp_path, "in.mkv"), tmp_path / "bad.mkv"
    bad.write_bytes(good.read_bytes()[:-900])

    def succeeds(number):
        try:
            return bool(upscaled([bad, good][number % 2], tmp_path / f"{number}.mkv"))
        except PisrError:
            return False

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(succeeds, range(8))) == [False, True] * 4


@pytest.mark.parametrize(
    "text",
    [
        "hello",
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_text_that_names_another_file_is_refused(tmp_path, name, text):
    recording(tmp_path / "other.ts")
    (tmp_path / name).write_text(text)
    with pytest.raises(PisrError, match="not an image or a video"):
        upscaled(tmp_path / name, tmp_path / "out.mkv")


def test_a_name_is_never_taken_for_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_video(tmp_path / "concat:a%d.mkv")
    assert upscaled("concat:a%d.mkv", None).frames == 6


def test_an_output_that_lacks_a_frame_is_refused(tmp_path, monkeypatch):
    source, encode = healthy(tmp_path, "in.mkv"), encoding.Encoder.encode

    def lossy(self, frame, is_last):
        return [packet for packet in encode(self, frame, is_last) if packet.pts != 400]

    monkeypatch.setattr(encoding.Encoder, "encode", lossy)
    with pytest.raises(PisrError, match="24 of 25 frames"):
        upscaled(source, tmp_path / "out.mkv")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("ending", ["mkv", "mp4"])
@pytest.mark.parametrize("clocks_s", [(0, 0, 0), (0, 500, 20), (2, 6, 9), (95443, 3, 70000)])
def test_joined_recordings_play_straight_through(tmp_path, clocks_s, ending):
    parts = [recording(tmp_path / f"{s}.ts", muxing={"output_ts_offset": str(s)}) for s in clocks_s]
    (source := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    target = upscaled(source, tmp_path / f"out.{ending}").path
    times = times_ms(target)
    assert len(times) == 75
    assert times[0] < 100
    assert 39 <= min(np.diff(times)) <= max(np.diff(times)) < 130
    assert sound(target)[1].shape[1] == 3 * sound(parts[0])[1].shape[1]
    assert length_s(target) == pytest.approx(3.1, abs=0.15)


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4", "in.flv"])
def test_a_late_clock_starts_at_zero_in_any_container(tmp_path, name):
    source = recording(tmp_path / name, muxing={"output_ts_offset": "5000"})
    target = upscaled(source, tmp_path / "out.mkv").path
    lead_s = frames(source)[0].time - sound(source)[0]
    assert frames(target)[0].time - sound(target)[0] == pytest.approx(lead_s, abs=0.025)
    assert length_s(target) == pytest.approx(1.05, abs=0.1)


def test_a_recording_may_start_between_key_frames(tmp_path):
    source = recording(tmp_path / "in.ts")
    with av.open(source) as container:
        fifth = list(container.demux(video=0))[5].pos
    source.write_bytes(source.read_bytes()[fifth:])
    result = upscaled(source, None)
    assert (result.frames, result.notes[-1]) == (15, "left out: frames before the first key frame")


def test_slides_that_outlast_their_sound_keep_their_times(tmp_path):
    slides = [0, 40, 80, 3000, 6000, 9000]
    source = make_video(tmp_path / "in.ts", times_ms=slides, audio="aac", options={"bf": "0"})
    assert np.diff(times_ms(upscaled(source, None).path)) == pytest.approx(np.diff(slides), abs=1)


def test_a_join_that_starts_a_new_video_stream_is_refused(tmp_path):
    first = make_video(tmp_path / "a.ts", times_ms=range(0, 12_000, 40), size=(16, 16))
    second = recording(tmp_path / "b.ts", muxing={"mpegts_start_pid": "500"})
    padding = b"\x47\x1f\xff\x10".ljust(188, b"\xff") * 2000  # hides it from a look at the end
    (source := tmp_path / "in.ts").write_bytes(first.read_bytes() + second.read_bytes() + padding)
    with pytest.raises(PisrError, match="new video stream"):
        upscaled(source, None, scale=1)
