"""The kinds of video that people really have, from the shared cases."""

from fractions import Fraction

import av
import numpy as np
import pytest
from media.video_support import (
    copied_packets,
    frames,
    length_s,
    rgba_frame,
    sound,
    times_ms,
    upscaled,
)
from support import shared

from pisr.media.video.logs import log_enabled
from pisr.runtime import PisrError


@pytest.fixture
def case(tmp_path):
    """case(name, **options) returns the input's path and the output's. Nothing may be left out."""

    def run(name, **options):
        source = shared("cases/video") / name
        result = upscaled(source, tmp_path, **options)
        assert options.get("strip") or "left out" not in str(result.notes)
        return source, result.path

    return run


def grey(frame):
    return frame.to_ndarray(format="gray").astype(int)


def test_strip_leaves_no_private_text(case):
    source, target = case("drone.mkv", strip=True)
    for secret in (b"latitude", b"flight-log", b"Example Lane"):
        assert secret in source.read_bytes()
        assert secret not in target.read_bytes()


@pytest.mark.parametrize(
    ("name", "secret"),
    [("phone-tags.mov", b"12.34"), ("captions.mp4", b"GA94"), ("cover-art.mp4", b"PNG")],
)
def test_strip_leaves_no_tags_captions_or_cover(case, name, secret):
    assert [secret in path.read_bytes() for path in case(name, strip=True)] == [True, False]


@pytest.mark.parametrize("ending", [None, "mp4", "mkv"])
def test_phone_tags_are_kept(case, ending):
    before, after = (
        {k.lower(): v for k, v in av.open(path).metadata.items() if "apple" in k.lower()}
        for path in case("phone-tags.mov", format=ending)
    )
    assert len(before) == 4
    assert after == before


@pytest.mark.parametrize(
    ("name", "words"),
    [("damaged.mkv", "damaged"), ("truncated.mkv", "truncated"), ("playlist.mp4", "not an image")],
)
def test_bad_files_are_refused(case, tmp_path, name, words):
    with pytest.raises(PisrError, match=words):
        case(name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["mkv", "mp4"])
@pytest.mark.parametrize(
    ("name", "length"),
    [("slow.mkv", 16), ("long-last-frame.mkv", 5.02), ("held-last-frame.mp4", 5.02)],
)
def test_long_frames_keep_their_times(case, name, length, ending):
    source, target = case(name, format=ending)
    assert times_ms(target) == times_ms(source)
    assert length_s(target) == pytest.approx(length, abs=0.002)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("alpha.webm", {}),
        ("alpha-prores.mov", {}),
        ("alpha-prores.mov", {"codec": "ffv1", "format": "mkv"}),
    ],
)
def test_transparency_is_kept(case, name, options):
    before, after = (rgba_frame(path)[..., 3] for path in case(name, **options))
    assert (before.min(), before.max()) == (0, 255)
    assert np.abs(after.reshape(48, 2, 64, 2).mean((1, 3)) - before).mean() < 2


@pytest.mark.parametrize("name", ["dvd-lpcm.vob", "camcorder.mts", "phone-amr.3gp"])
def test_sound_that_must_be_converted_keeps_its_samples(case, name):
    before, after = (sound(path)[1] for path in case(name))
    assert np.array_equal(after, before)


@pytest.mark.parametrize(("name", "count"), [("joined.ts", 50), ("late-clock.ts", 20)])
def test_recordings_start_at_zero_and_play_straight_through(case, name, count):
    source, target = case(name)
    times, (start_s, samples) = times_ms(target), sound(target)
    assert times == pytest.approx(np.arange(count) * 2000 / count + 10, abs=9)
    assert (start_s, samples.shape) == (0, sound(source)[1].shape)
    assert length_s(target) == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("codec", ["vp9", "av1", "ffv1"])
def test_pixel_aspect_is_kept(case, codec):
    with av.open(case("anamorphic.mkv", codec=codec)[1]) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(32, 27)


def test_wmv_is_shown_the_same_way_up(case):
    before, after = (frames(path)[1] for path in case("rotated.mp4", format="wmv"))
    shown = np.rot90(grey(before), before.rotation // 90)
    assert np.abs(grey(after)[::2, ::2] - shown).mean() < 4


def test_interlacing_that_starts_late_leaves_no_combing(case):
    def combed(pixels):
        middle = pixels[1:-1]
        return ((middle - pixels[:-2]) * (middle - pixels[2:]) > 60**2).sum() > 40

    source, target = case("late-interlace.ts")
    assert sum(combed(grey(frame)) for frame in frames(source)) == 25
    assert [combed(grey(frame)[::2, ::2]) for frame in frames(target)] == [False] * 35


@pytest.mark.parametrize("ending", ["mkv", "mp4", "webm"])
def test_what_an_edit_list_cuts_stays_cut(case, ending):
    def beep_s(path):
        start_s, samples = sound(path)
        return start_s + np.argmax(np.abs(samples[0]) > 0.05) / 48000 - frames(path)[0].time

    source, target = case("trimmed.mp4", format=ending)
    assert (len(frames(target)), length_s(target)) == (45, pytest.approx(1.8, abs=0.04))
    assert beep_s(source) == pytest.approx(0.8, abs=0.02)  # frame 50, of which 30 are cut
    assert beep_s(target) == pytest.approx(beep_s(source), abs=0.003)


@pytest.mark.parametrize("options", [{}, {"codec": "hevc"}, {"scale": 1}])
def test_captions_are_kept(case, options):
    before, after = (
        [bytes(frame.side_data["A53_CC"]) for frame in frames(path)]
        for path in case("captions.mp4", **options)
    )
    assert after == before


@pytest.mark.parametrize("ending", [None, "mkv"])
def test_the_projection_and_stereo_layout_are_kept(case, ending):
    before, after = (
        av.open(path).streams.video[0].codec_context.coded_side_data
        for path in case("spherical.mp4", format=ending)
    )
    assert set(before) == {"spherical", "stereo_3d"}
    assert after == before


@pytest.mark.parametrize(
    ("name", "codec", "said"),
    [
        ("spherical.mp4", "vp9", "360-degree projection, 3D layout"),
        ("captions.mp4", "av1", "captions"),
    ],
)
def test_a_named_codec_says_what_it_leaves_out(tmp_path, name, codec, said):
    result = upscaled(shared("cases/video") / name, tmp_path, codec=codec)
    assert f"left out: {said}" in result.notes


@pytest.mark.parametrize("ending", [None, "mkv"])
def test_bitmap_subtitles_keep_their_canvas_and_colours(case, ending):
    def colours(path):
        text = av.open(path).streams.subtitles[0].codec_context.extradata.decode()
        return list(bytes.fromhex(text.split("palette:")[1].strip("\n\0").replace(",", "")))

    source, target = case("dvd-subtitles.mp4", format=ending)
    assert copied_packets(target) == copied_packets(source)
    assert colours(target) == pytest.approx(colours(source), abs=4)
    with av.open(target) as container, log_enabled():
        assert "64x48" in container.dumps_format().split("Subtitle:")[1]


def test_a_square_stays_square_when_the_size_changes(case):
    made = frames(case("size-change.webm")[1])
    assert len(made) == 20
    for frame in made:
        bright = grey(frame) > 150
        assert bright.any(0).sum() == pytest.approx(bright.any(1).sum(), abs=1)


@pytest.mark.parametrize("ending", [None, "mkv"])
def test_cover_art_is_kept_as_the_cover(case, ending):
    def covers(path):
        with av.open(path) as container:
            flag = av.stream.Disposition.attached_pic
            return [bytes(p) for p in container.demux() if p.size and p.stream.disposition & flag]

    source, target = case("cover-art.mp4", format=ending)
    assert covers(target) == covers(source) != []


def test_a_second_video_stream_is_enlarged_too(case):
    source, target = case("two-angles.mkv")
    for stream in (0, 1):
        for before, after in zip(frames(source, stream), frames(target, stream), strict=True):
            assert after.time == before.time
            assert np.abs(grey(after)[::2, ::2] - grey(before)).mean() < 6
