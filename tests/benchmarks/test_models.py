"""What is measured for names, checkpoints, exported files and third-party models."""

import cv2
import pytest
import torch
from support import examples, shared, spoilt, without

from pisr.benchmarks import bench
from pisr.benchmarks.cli import main
from pisr.benchmarks.variants import VARIANTS
from pisr.runtime import PisrError
from pisr.runtime.catalog import bundled_file

QUICK = ["--size", "64x36", "--runs", "2"]
FILE = bundled_file("small-x2", "luma")


def test_by_default_every_format_is_scored_and_timed(rows_of, capsys):
    rows = rows_of(*QUICK)
    bicubic_db = rows["bicubic", "interpolation", "cpu"]["quality"]["chart"]["psnr_db"]
    for variant in VARIANTS:
        row = rows["small-x2", variant, "cpu"]
        (cost,), score = row["costs"], row["quality"]["chart"]
        assert score["psnr_db"] > bicubic_db + 1 and score["loss_db"] < 0.1
        assert "int8" in variant or score["float_difference_levels"] <= 1
        assert cost["backend"] == ("LiteRT XNNPACK" if "tflite" in variant else "ONNX Runtime CPU")
        assert all(value for name, value in cost.items() if "instructions" not in name)
    onnx, tflite = (rows["small-x2", v, "cpu"]["costs"][0] for v in ("onnx-int8", "tflite-int8"))
    assert onnx["macs"] == tflite["macs"]
    assert "torch-float32" in capsys.readouterr().out


def test_macs_are_counted_from_the_file(untrained, exported):
    path = exported(untrained(kernels=(2,) * 10), kind="luma")
    (cost,) = bench(path, size=(64, 36), runs=1).rows[-1].costs
    # Ten 2x2 layers on a padded input, and the skip.
    widths = [1, *[16] * 9, 4]
    macs = sum(4 * widths[i] * widths[i + 1] * (73 - i) * (45 - i) for i in range(10)) + 4 * 64 * 36
    assert cost.macs == macs


def test_an_aligned_colour_model_has_a_reference_of_each_kind(untrained, tmp_path):
    checkpoint = untrained(family="unet", input="rgb", widths=(16, 16, 16), depths=(2, 2, 2, 2, 3))
    checkpoint.save(path := tmp_path / "u.safetensors")
    variants = ["tflite-float32", "onnx-float32", "tflite-int8-luma"]
    results = bench(path, variant=variants, size=(37, 21), runs=1, report=tmp_path / "r.html")
    rows = {row.variant: row for row in results.rows}
    for variant in variants:
        (cost,), score = rows[variant].costs, rows[variant].quality["chart"]
        reference = rows["torch-float32" + "-luma" * ("luma" in variant)].quality["chart"]
        assert (cost.width, cost.height) == (37, 21) and cost.macs
        assert score.loss_db == reference.psnr_db - score.psnr_db
        assert "int8" in variant or score.float_difference_levels <= 1
    rgb_db, luma_db = (
        rows[f"torch-float32{k}"].quality["chart"].rgb_psnr_db for k in ("", "-luma")
    )
    assert rgb_db != luma_db


def test_the_function_reports_progress_prints_nothing_and_leaves_settings_alone(capsys):
    before, updates = (cv2.getNumThreads(), torch.get_num_threads()), []
    cv2.setNumThreads(3), torch.set_num_threads(2)
    try:
        options = {"variant": "tflite-int8", "size": (16, 16), "runs": 2, "max_latency_ms": 0}
        results = bench("tiny-x2", **options, progress=updates.append)
        assert (cv2.getNumThreads(), torch.get_num_threads()) == (3, 2)
    finally:
        cv2.setNumThreads(before[0]), torch.set_num_threads(before[1])
    assert [failure.gate for failure in results.failures] == ["max_latency_ms"]
    assert {"scoring chart at x2", "timing"} <= {update.task for update in updates}
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"variant": "tflite"}, "variant"),
        ({"device": "gpu"}, "device"),
        ({"size": (0, 4)}, "size"),
        ({"threads": 0}, "--threads"),
        ({"runs": -1}, "--runs"),
        ({"fps": 0}, "--fps"),
        ({"fps": 30, "runs": 0}, "--runs"),
        ({"fps": 30, "device": "arm"}, "--device cpu"),
        ({"max_instructions": 1e9}, "--device arm"),
        ({"min_gain": float("nan")}, "finite"),
        ({"degradation": "jpeg0"}, "1 to 100"),
        ({"data": "nowhere"}, "not a folder"),
        ({"model": "smal-x2"}, "did you mean small-x2"),
    ],
)
def test_bad_arguments_are_explained(options, word):
    with pytest.raises(PisrError, match=word):
        bench(**{"model": FILE} | options)


def test_it_runs_without_the_extras():
    missing = ["torch", "onnx", "onnxruntime", "av", "matplotlib", "pydantic", "safetensors"]
    done = without(missing, "benchmarks", *QUICK)
    assert done.returncode == 0, done.stderr
    assert "tflite-int8-luma" in done.stdout and "torch" not in done.stdout


def test_third_party_models_score_as_published_and_a_fixed_size_is_only_timed(rows_of):
    names = "quality/etds_t_x2.onnx", "timing/etds_t_x2.tflite", "ncnet_x3.tflite"
    files = [shared(f"peers/{name}") for name in names]
    rows = rows_of("--model", *files, "--data", shared("data/benchmark/Set5"), *QUICK)
    for key, psnr_db in ((("etds_t_x2", "onnx"), 37.18), (("ncnet_x3", "tflite"), 33.55)):
        assert rows[*key, "cpu"]["quality"]["Set5"]["psnr_db"] == pytest.approx(psnr_db, abs=0.01)
    timed = rows["etds_t_x2", "tflite", "cpu"]
    assert (timed["quality"], timed["costs"][0]["width"]) == ({}, 64)


def test_waifu2x_is_scored_and_timed(pictures):
    model = shared("peers/quality/waifu2x-noise1-x2.onnx")
    row = bench(model, data=pictures, degradation="jpeg30", size=(32, 32), runs=1).rows[-1]
    assert row.peer and row.quality[pictures.name].gain_db > 0.5
    assert row.costs[0].model_median_ms and row.costs[0].macs > 32 * 32 * 550_000


def test_sizes_and_threads_are_swept(rows_of):
    sweep = "--size", "8x6", "--size", "20x10", "--threads", 1, 2
    costs = rows_of("--model", FILE, *sweep, "--runs", 1)["small-x2.luma", "tflite", "cpu"]["costs"]
    assert [(c["width"], c["threads"]) for c in costs] == [(8, 1), (8, 2), (20, 1), (20, 2)]


def test_bad_models_are_explained(tmp_path, fails):
    for path, _ in spoilt(FILE, tmp_path):
        if b"other_tool" not in path.read_bytes():  # which is a sound third-party file
            assert str(path) in fails(main, "--model", path)


def test_the_manuals_example_runs():
    names = {}
    exec(*examples("docs/benchmarks.md", "python"), names)
    assert names["gain_db"] > 0.5


def test_files_of_one_name_are_told_apart(exported):
    files = [str(exported(kind=kind)) for kind in ("rgb", "luma")]
    assert [row.model for row in bench(files, runs=0).rows[2:]] == files
