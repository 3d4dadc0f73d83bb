import av
import numpy as np
import pytest
from support import photo, psnr

from pisr.benchmarks import bench
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.cli import main
from pisr.benchmarks.clips import Clip, ClipScorer
from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file

FILE = bundled_file("small-x2", "luma")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Eight lossless frames of a pan, with sides that must be cropped."""
    path = tmp_path_factory.mktemp("clip") / "pan, it's.mkv"
    with av.open(path, "w") as output:
        stream = output.add_stream("ffv1", 25, width=170, height=133, pix_fmt="yuv444p")
        for left in range(8):
            view = np.ascontiguousarray(photo(133, 180)[:, left : left + 170])
            output.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        output.mux(stream.encode(None))
    return path


def test_a_clip_is_encoded_at_each_crf_and_scored_beside_lanczos(clip):
    names = ["bicubic", "h264-20", "h264-38", "hevc-20", "hevc-38", "vp9-20", "vp9-60"]
    results = bench(FILE, data=clip, degradation=names, runs=0)
    _, lanczos, ours = ({n: row.quality[f"{clip.name} {n}"] for n in names} for row in results.rows)
    for light, heavy in zip(names[1::2], names[2::2], strict=True):
        clean, light, heavy = (lanczos[name] for name in ("bicubic", light, heavy))
        assert clean.psnr_db > light.psnr_db > heavy.psnr_db + 1
        assert 100 > clean.vmaf_neg > light.vmaf_neg > heavy.vmaf_neg > 0
    assert ours["bicubic"].gain_db > 0.5 and ours["bicubic"].vmaf_neg > lanczos["bicubic"].vmaf_neg

    pairs = list(Clip("", "h264-38", clip, 100).pairs(2))
    outputs = np.array([Upscaler("small-x2").frame(low)[0] for low, _ in pairs])[:, 2:-2, 2:-2]
    truths = np.array([high for _, high in pairs], float)[:, 2:-2, 2:-2]
    flicker = np.sqrt(np.square(np.diff(outputs - truths, axis=0)).mean())
    assert truths.shape == (8, 128, 164)
    assert ours["h264-38"].psnr_db == pytest.approx(psnr(outputs, truths))
    assert ours["h264-38"].flicker_levels == pytest.approx(flicker)


def test_a_steady_error_is_no_flicker():
    truth = photo()[..., 1].clip(10, 245)
    scores = []
    for offsets in ([4, 4, 4], [4, -4, 4]):
        scorer = ClipScorer(Candidate("", "", 2, lambda plane: plane))
        for offset in offsets:
            scorer.add(((truth + np.int16(offset)).astype(np.uint8),), truth)
        scores.append(scorer.total())
    assert scores[0].psnr_db == scores[1].psnr_db
    assert [score.flicker_levels for score in scores] == [0, 8]


def test_a_name_is_scored_by_its_luma_file_and_reported(clip, rows_of, tmp_path, capsys):
    options = "--data", clip, "--frames", 1, "--runs", 0, "--variant", "tflite-int8"
    rows = rows_of(*options, "--model", "small-x2", FILE, "--report", tmp_path / "r.html")
    by_name, by_file = (
        rows[*key, "cpu"]["quality"][clip.name]
        for key in (("small-x2", "tflite-int8"), ("small-x2.luma", "tflite"))
    )
    assert by_name["psnr_db"] == by_file["psnr_db"] and by_name["loss_db"] is not None
    assert "VMAF-NEG" in capsys.readouterr().out


def test_bad_clips_are_explained(clip, tmp_path, fails):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mkv\n")
    (tmp_path / "real.mkv").write_bytes(clip.read_bytes())
    with av.open(tmp_path / "sound.mp4", "w") as output:
        stream = output.add_stream("aac", 8000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        output.mux([*stream.encode(silence), *stream.encode(None)])
    for name in ("text.mp4", "list.mp4", "sound.mp4", "missing.mp4"):
        assert name in fails(main, "--model", FILE, "--data", tmp_path / name, "--runs", 0)
    with pytest.raises(PisrError, match="jpeg30 is for images"):
        bench(FILE, data=clip, degradation="jpeg30")
