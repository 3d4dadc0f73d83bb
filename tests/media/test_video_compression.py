"""Which videos count as heavily compressed."""

import pytest
from media.video_support import STEADY_MS, make_video, upscaled

from pisr.media.models import HEAVY_QUALITY
from pisr.media.video.compression import video_quality

X265 = {"x265-params": "log-level=none", "preset": "ultrafast"}
VP9 = {"b": "0", "cpu-used": "5"}


def quantiser(value):
    return {"qmin": str(value), "qmax": str(value)}


def is_heavy(folder, codec, layout, options):
    source = folder / "in.mkv"
    make_video(source, codec, layout, (128, 96), times_ms=STEADY_MS, options=options)
    quality = video_quality(source)
    return quality is not None and quality <= HEAVY_QUALITY


@pytest.mark.parametrize(
    ("codec", "layout", "light", "heavy"),
    [
        ("libx264", "yuv420p", {"crf": "18"}, {"crf": "26"}),
        ("libx264", "yuv420p", {"qp": "0"}, {"crf": "32"}),
        ("libx264", "yuv420p", {"qp": "21"}, {"qp": "31"}),
        ("libx264", "yuv420p10le", {"qp": "33"}, {"qp": "43"}),
        ("libx265", "yuv420p", X265 | {"crf": "18"}, X265 | {"crf": "28"}),
        ("libvpx-vp9", "yuv420p", VP9 | {"crf": "20"}, VP9 | {"crf": "45"}),
        ("libvpx", "yuv420p", quantiser(6), quantiser(35)),
        ("libsvtav1", "yuv420p", {"crf": "20", "preset": "12"}, {"crf": "48", "preset": "12"}),
        ("mpeg2video", "yuv420p", quantiser(2), quantiser(8)),
        ("mpeg4", "yuv420p", quantiser(2), quantiser(8)),
        ("mjpeg", "yuvj420p", quantiser(2), quantiser(16)),
    ],
)
def test_each_codec_is_judged_by_its_damage(tmp_path, codec, layout, light, heavy):
    assert [is_heavy(tmp_path, codec, layout, each) for each in (light, heavy)] == [False, True]


@pytest.mark.parametrize(("codec", "layout"), [("ffv1", "yuv420p"), ("prores_ks", "yuv422p10le")])
def test_lossless_and_mastering_codecs_are_plain(tmp_path, codec, layout):
    assert not is_heavy(tmp_path, codec, layout, None)


@pytest.mark.parametrize(("crf", "model"), [("16", "small-x2"), ("32", "small-x2-heavy")])
def test_a_family_gives_a_video_the_twin_that_suits_it(tmp_path, crf, model):
    source = make_video(tmp_path / "in.mp4", options={"crf": crf})
    assert upscaled(source, None, model="small").model == model
