import json
import shutil
from html.parser import HTMLParser

import pytest
from skimage.metrics import structural_similarity
from support import noise, photo, shared, spoilt, without

from pisr.benchmarks import metrics
from pisr.benchmarks.cli import DEGRADATIONS, main
from pisr.benchmarks.variants import VARIANTS
from pisr.data.degradations import NAMED
from pisr.runtime.catalog import bundled_file, bundled_names

QUICK = ["--size", "64x36", "--runs", "2"]
FILE = bundled_file("small-x2", "luma")


@pytest.fixture
def bench(tmp_path):
    """The rows of a run that must pass, by (model, variant, device)."""

    def run(*arguments):
        assert main(list(map(str, [*arguments, "--json", tmp_path / "r.json"]))) == 0
        rows = json.loads((tmp_path / "r.json").read_text())["rows"]
        return {(row["model"], row["variant"], row["device"]): row for row in rows}

    return run


def test_ssim_agrees_with_scikit_image():
    a = metrics.studio_luma(photo())
    b = a + noise(*a.shape) / 16
    expected = structural_similarity(
        a, b, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(a, b) == pytest.approx(expected, abs=1e-7)


def test_every_degradation_is_offered():
    assert list(DEGRADATIONS) == list(NAMED)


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
def test_bicubic_scores_as_published(bench, protocol, scale, set5, set14):
    sets = shared("data/benchmark/Set5"), shared("data/benchmark/Set14/HR")
    rows = bench(
        "--model",
        bundled_file(f"small-x{scale}", "luma"),
        "--protocol",
        protocol,
        "--runs",
        0,
        "--data",
        *sets,
    )
    scores = {
        name: s["psnr_db"] for name, s in rows["bicubic", "interpolation", "cpu"]["quality"].items()
    }
    assert scores == pytest.approx({"Set5": set5, "Set14": set14}, abs=0.02)


def test_by_default_every_format_is_scored_and_timed(bench, capsys):
    rows = bench(*QUICK)
    for variant in VARIANTS:
        row = rows["small-x2", variant, "cpu"]
        (cost,), score = row["costs"], row["quality"]["chart"]
        assert (
            score["psnr_db"]
            > rows["bicubic", "interpolation", "cpu"]["quality"]["chart"]["psnr_db"] + 1
        )
        assert score["loss_db"] < 0.1 and (
            "int8" in variant or score["float_difference_levels"] <= 1
        )
        assert cost["backend"] == ("LiteRT XNNPACK" if "tflite" in variant else "ONNX Runtime CPU")
        assert all(value for name, value in cost.items() if "instructions" not in name)
    # Ten 2x2 layers on a padded input, and the skip.
    widths = [1, *[16] * 9, 4]
    macs = sum(4 * widths[i] * widths[i + 1] * (73 - i) * (45 - i) for i in range(10)) + 4 * 64 * 36
    assert rows["small-x2", "tflite-int8-luma", "cpu"]["costs"][0]["macs"] == macs
    assert (
        rows["small-x2", "onnx-int8", "cpu"]["costs"][0]["macs"]
        == rows["small-x2", "tflite-int8", "cpu"]["costs"][0]["macs"]
    )
    assert "torch-float32" in capsys.readouterr().out


def test_every_bundled_model_passes_the_default_gate(bench):
    rows = bench("--model", *bundled_names(), "--variant", "tflite-int8", "--runs", 0)
    assert {model for model, variant, _ in rows if variant == "tflite-int8"} == set(bundled_names())


def test_it_runs_without_the_extras():
    done = without(
        ["torch", "onnx", "onnxruntime", "av", "matplotlib", "pydantic"], "benchmarks", *QUICK
    )
    assert done.returncode == 0, done.stderr
    assert "tflite-int8-luma" in done.stdout and "torch" not in done.stdout


def test_peers_score_as_published_and_random_weights_are_only_timed(bench):
    peers = [
        shared(f"peers/{name}")
        for name in ("quality/etds_t_x2.onnx", "timing/etds_t_x2.tflite", "ncnet_x3.tflite")
    ]
    rows = bench("--model", *peers, "--data", shared("data/benchmark/Set5"), *QUICK)
    assert rows["etds_t_x2", "onnx", "cpu"]["quality"]["Set5"]["psnr_db"] == pytest.approx(
        37.18, abs=0.01
    )
    assert rows["ncnet_x3", "tflite", "cpu"]["quality"]["Set5"]["psnr_db"] == pytest.approx(
        33.55, abs=0.01
    )
    timed = rows["etds_t_x2", "tflite", "cpu"]
    assert (timed["quality"], timed["costs"][0]["width"]) == ({}, 64)


def test_sizes_and_threads_are_swept(bench):
    rows = bench(
        "--model", FILE, "--size", "8x6", "--size", "20x10", "--threads", 1, 2, "--runs", 1
    )
    costs = rows["small-x2.luma", "tflite", "cpu"]["costs"]
    assert [(cost["width"], cost["threads"]) for cost in costs] == [
        (8, 1),
        (8, 2),
        (20, 1),
        (20, 2),
    ]


def test_gates_fail_the_run(fails):
    assert "over --max-psnr-loss" in fails(
        main, "--variant", "tflite-int8", "--runs", 0, "--max-psnr-loss", -1
    )
    assert "over --max-latency-ms" in fails(main, "--model", FILE, *QUICK, "--max-latency-ms", 0)
    assert "nothing to judge" in fails(main, "--model", FILE, "--runs", 0, "--max-psnr-loss", 1)
    assert "--device arm" in fails(main, "--max-instructions", 1e9)


def test_bad_models_are_explained(tmp_path, fails):
    for path, _ in spoilt(FILE, tmp_path):
        if b"other_tool" not in path.read_bytes():  # which is a sound file, as a peer
            assert str(path) in fails(main, "--model", path)


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path, pictures, bench):
    name = "<b onclick='x'>$a^^$ & co"
    folder, model = (
        shutil.copytree(pictures, tmp_path / name),
        shutil.copy(FILE, tmp_path / f"{name}.tflite"),
    )
    outputs = ["--report", tmp_path / "r.html", "--chart", tmp_path / "c.png"]
    bench(
        "--model", "small-x2", model, "--variant", "tflite-int8", "--data", folder, *QUICK, *outputs
    )
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed((tmp_path / "r.html").read_text())
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    images = [attributes for tag, attributes in tags if tag == "img"]
    assert all(image["src"].startswith("data:image/png") for image in images)
    assert [image["alt"] for image in images[1:5]] == [
        "bicubic",
        "float",
        "tflite-int8",
        "original",
    ]
    assert name in text and "CONV_2D 2x2, 16 to 16" in text
    assert (tmp_path / "c.png").read_bytes()[1:4] == b"PNG"


def test_a_host_without_qemu_is_told_what_to_install(monkeypatch, fails):
    monkeypatch.setenv("PATH", "")
    assert "qemu-user" in fails(main, "--device", "arm", "--model", FILE)


@pytest.mark.arm
def test_arm_gives_the_hosts_picture_and_repeatable_counts(bench, pictures, tmp_path):
    (folder := tmp_path / "one").mkdir()
    shutil.copy(pictures / "astronaut.png", folder)
    arguments = "--device", "arm", "--data", folder, "--size", "96x54", "--max-instructions", 1e9
    rows, again = bench(*arguments), bench(*arguments, "--cpu", "a55")
    counts = {}
    for key, row in rows.items():
        _, variant, core = key
        if core != "cpu":
            assert row["quality"]["one"]["host_difference_levels"] <= ("onnx" in variant) * 2
            (cost,), (repeated,) = row["costs"], again.get(key, row)["costs"]
            assert cost["median_ms"] is None
            for name in ("model_instructions", "instructions"):
                assert cost[name] == pytest.approx(repeated[name], rel=1e-3)
            counts[variant, core] = cost["model_instructions"]
    assert len(counts) == 9
    # The A53 has no dot-product instructions.
    assert counts["tflite-int8", "cortex-a53"] > 2 * counts["tflite-int8", "cortex-a76"]
    assert min(counts.values()) > 96 * 54 * 500
