"""How heavily a video counts as compressed."""

import pytest
from media.video_support import STEADY_MS, make_video, upscaled

from pisr.media.video.compression import video_level

X265 = {"x265-params": "log-level=none", "preset": "ultrafast"}
VP9 = {"b": "0", "cpu-used": "5"}


def level(folder, codec, layout, options):
    source = folder / "in.mkv"
    make_video(source, codec, layout, (128, 96), times_ms=STEADY_MS, options=options)
    return video_level(source)


@pytest.mark.parametrize(
    ("codec", "layout", "fixed", "keys", "values"),
    [
        ("libx264", "yuv420p", {}, ["crf"], (20, 21, 34)),
        ("libx264", "yuv420p", {}, ["crf"], (0, 33, 45)),
        ("libx264", "yuv420p", {}, ["qp"], (21, 31, 41)),
        ("libx264", "yuv420p10le", {}, ["qp"], (33, 43, 53)),
        ("libx265", "yuv420p", X265, ["crf"], (18, 28, 40)),
        ("libvpx-vp9", "yuv420p", VP9, ["crf"], (20, 45, 63)),
        ("libvpx", "yuv420p", {}, ["qmin", "qmax", "crf"], (6, 25, 55)),
        ("libsvtav1", "yuv420p", {"preset": "12"}, ["crf"], (20, 45, 63)),
        ("mpeg2video", "yuv420p", {}, ["qmin", "qmax"], (2, 6, 20)),
        ("mpeg4", "yuv420p", {}, ["qmin", "qmax"], (2, 6, 20)),
        ("mjpeg", "yuvj420p", {}, ["qmin", "qmax"], (2, 8)),
    ],
)
def test_each_codec_is_judged_by_its_damage(tmp_path, codec, layout, fixed, keys, values):
    found = [level(tmp_path, codec, layout, fixed | dict.fromkeys(keys, str(v))) for v in values]
    moderate = "medium" if codec in ("mpeg2video", "mpeg4", "mjpeg") else "video"
    assert found == ["light", moderate, "heavy"][: len(values)]


@pytest.mark.parametrize(("codec", "layout"), [("ffv1", "yuv420p"), ("prores_ks", "yuv422p10le")])
def test_lossless_and_mastering_codecs_are_light(tmp_path, codec, layout):
    assert level(tmp_path, codec, layout, None) == "light"


@pytest.mark.parametrize(("crf", "model"), [("16", "large-x2"), ("38", "large-x2-heavy")])
def test_a_family_gives_a_video_the_member_that_suits_it(tmp_path, crf, model):
    source = make_video(tmp_path / "in.mp4", options={"crf": crf})
    assert upscaled(source, None, model="large").model == model
