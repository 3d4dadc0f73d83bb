import shutil

import pytest

from pisr.benchmarks.cli import main
from pisr.runtime.catalog import bundled_file


def test_a_host_without_qemu_is_told_what_to_install(monkeypatch, fails):
    monkeypatch.setenv("PATH", "")
    assert "qemu-user" in fails(main, "--device", "arm", "--model", bundled_file("tiny-x2", "rgb"))


@pytest.fixture
def one_image(pictures, tmp_path):
    (folder := tmp_path / "one").mkdir()
    shutil.copy(pictures / "astronaut.png", folder)
    return folder


@pytest.mark.arm
def test_arm_gives_the_hosts_image_and_repeatable_counts(rows_of, one_image):
    arguments = "--device", "arm", "--data", one_image, "--size", "96x54", "--max-instructions", 1e9
    rows, again = rows_of(*arguments), rows_of(*arguments, "--cpu", "a55")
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


@pytest.mark.arm
def test_tiny_and_aligned_files_run_at_any_size(rows_of, one_image, untrained, exported):
    aligned = exported(untrained(family="unet", input="rgb"))
    models = "--model", bundled_file("tiny-x2", "rgb"), aligned, "--min-gain=-10"
    rows = rows_of(
        "--device", "arm", "--cpu", "a76", "--data", one_image, "--size", "51x37", *models
    )
    tiny, unet = (rows[name, "tflite", "cortex-a76"] for name in ("tiny-x2.rgb", aligned.stem))
    for row in (tiny, unet):
        assert row["quality"]["one"]["host_difference_levels"] == 0
        assert row["costs"][0]["backend"] == "LiteRT XNNPACK"
    assert 0 < tiny["costs"][0]["instructions"] < unet["costs"][0]["instructions"]
