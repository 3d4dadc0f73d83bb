"""Scores on sharp images, and on given pairs."""

import io

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage.metrics import structural_similarity
from support import noise, photo, psnr, shared

from pisr.benchmarks import bench, metrics
from pisr.benchmarks.cli import main
from pisr.data.resize import bicubic
from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file

FILE = bundled_file("small-x2", "rgb")


def test_ssim_agrees_with_scikit_image():
    a = metrics.studio_luma(photo())
    b = a + noise(*a.shape) / 16
    expected = structural_similarity(
        a, b, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(a, b) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("protocol", "scale", "set5", "set14"),
    [
        ("rgb", 2, 33.67, 30.32),
        ("rgb", 3, 30.40, 27.63),
        ("rgb", 4, 28.43, 26.09),
        ("luma", 2, 33.66, 30.23),
        ("luma", 3, 30.39, 27.54),
        ("luma", 4, 28.42, 26.00),
    ],
)
def test_bicubic_scores_as_published(protocol, scale, set5, set14):
    sets = shared("data/benchmark/Set5"), shared("data/benchmark/Set14/HR")
    results = bench(bundled_file(f"small-x{scale}", "luma"), data=sets, protocol=protocol, runs=0)
    scores = {name: score.psnr_db for name, score in results.rows[0].quality.items()}
    assert scores == pytest.approx({"Set5": set5, "Set14": set14}, abs=0.02)
    (note,) = results.notes
    assert "Set5: its LR folders are not scored" in note and "--pairs" in note


def test_several_degradations_give_a_table_of_gains(tmp_path, capsys):
    Image.fromarray(high := photo(128, 160)).save(tmp_path / "a.png")
    arguments = "--model", FILE, "--data", tmp_path, "--runs", 0, "--min-gain=-1"
    assert main([*map(str, arguments), "--degradation", "JPEG35", "webp50", "crf30", "area"]) == 0
    *_, headings, _, _, ours = capsys.readouterr().out.splitlines()
    assert headings.split()[-4:] == ["jpeg35", "webp50", "h264-30", "area"]

    Image.fromarray(bicubic(high, 64, 80)).save(file := io.BytesIO(), "JPEG", quality=35)
    low = Image.open(file)
    lanczos = np.array(low.resize((160, 128), Image.Resampling.LANCZOS))
    outputs = Upscaler(FILE)(np.array(low)), lanczos, bicubic(np.array(low), 128, 160)
    gains = []
    for view in (metrics.studio_luma, np.asarray):
        model, *baselines = (psnr(view(o)[2:-2, 2:-2], view(high)[2:-2, 2:-2]) for o in outputs)
        gains.append(f"{model - max(baselines):+z.2f}")
    assert " ".join(ours.split()[4:7]) == " / ".join(gains)


def write_pairs(root, low="LR", high="HR", scale=2):
    """Three pairs from a blurry camera. Returns bicubic's mean PSNR on them."""
    scores = []
    for folder in (low, high):
        (root / folder).mkdir(parents=True)
    for number, sharp in enumerate([photo(120, 144), photo(144, 120), photo(120, 120)[::-1]]):
        small = Image.fromarray(sharp).filter(ImageFilter.GaussianBlur(1.4)).reduce(scale)
        small.save(root / low / f"{number}x{scale}.PNG")
        Image.fromarray(sharp).save(root / high / f"{number}.png")
        both = bicubic(np.array(small), *sharp.shape[:2]), sharp
        scores.append(psnr(*(metrics.studio_luma(i)[scale:-scale, scale:-scale] for i in both)))
    return np.mean(scores)


@pytest.mark.parametrize("halves", [("LR", "HR"), ("low", "high"), ("input", "gt")])
def test_a_folder_of_pairs_is_scored_as_given(tmp_path, halves):
    bicubic_db = write_pairs(tmp_path / "set", *halves)
    given = bench(FILE, data=tmp_path / "set", runs=0)
    assert given.rows[0].quality["set"].psnr_db == pytest.approx(bicubic_db)
    assert (given.settings["degradation"], given.notes) == ("given", [])

    remade = bench(FILE, data=tmp_path / "set", degradation="bicubic", runs=0)
    sharp = bench(FILE, data=tmp_path / "set" / halves[1], runs=0)
    assert list(remade.rows[0].quality.values()) == list(sharp.rows[0].quality.values())
    assert "are not scored" in remade.notes[0]


def test_pairs_choose_the_scale_and_list_unusable_files_first(tmp_path):
    bicubic_db = write_pairs(tmp_path, "a", "b", scale=3)
    low, high, events = tmp_path / "a", tmp_path / "b", []
    Image.fromarray(photo()).save(low / "alone.png")
    for name, small in (("size", photo(30, 30)), ("shifted", bicubic(photo(129, 120), 43, 40)[3:])):
        Image.fromarray(small).save(low / f"{name}.png")
        Image.fromarray(photo(120, 120)).save(high / f"{name}.png")
    options = {"variant": "tflite-int8", "runs": 0, "notify": events.append}
    results = bench(pairs=(low, high), **options, progress=lambda u: events.append(u.task))
    assert results.rows[-1].model == "small-x3"
    assert results.rows[0].quality["a"].psnr_db == pytest.approx(bicubic_db)
    listed = "\n".join(events[: events.index("scoring a at x3")])
    for reason in ("alone.png has no partner", "size.png has the wrong size", "shifted.png is shi"):
        assert reason in listed

    with pytest.raises(PisrError, match="x3, not x2"):
        bench(FILE, pairs=(low, high))
    with pytest.raises(PisrError, match="drop --degradation"):
        bench(pairs=(low, high), degradation="jpeg30")


def test_the_published_low_resolution_images_score_like_pisrs_copies():
    root = shared("data/benchmark/Set5")
    results = bench(FILE, data=root / "HR", pairs=(root / "LR_bicubic", root / "HR"), runs=0)
    copies, given = results.rows[-1].quality.values()
    assert given.psnr_db == pytest.approx(copies.psnr_db, abs=0.02)
