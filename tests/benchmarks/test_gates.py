import pytest
from support import shared

from pisr.benchmarks import bench
from pisr.benchmarks.cli import main
from pisr.runtime import PisrError
from pisr.runtime.catalog import bundled_file, bundled_names

FILE = bundled_file("small-x2", "luma")


@pytest.mark.parametrize("images", ["chart", "Set5"])
@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_model_passes_the_default_gates(name, images):
    data = [] if images == "chart" else shared("data/benchmark/Set5")
    results = bench(name, data=data, variant=["tflite-int8", "tflite-int8-luma"], runs=0)
    assert results.failures == []
    losses = [row.quality[images].loss_db for row in results.rows if row.file_bytes]
    assert len(losses) == 2 and max(losses) <= 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--variant", "tflite-int8", "--max-psnr-loss", -1], "limit of -1 (--max-psnr-loss)"),
        (["--model", FILE, "--min-gain", 20], "under the limit of 20 (--min-gain)"),
        (["--model", FILE, "--runs", 1, "--size", "8x8", "--max-latency-ms", 0], "over the limit"),
        (["--model", FILE, "--max-psnr-loss", 1], "no result has that measurement"),
        (["--model", FILE, "--max-latency-ms", 1e6], "no result has that measurement"),
    ],
)
def test_a_limit_fails_the_run(fails, arguments, message):
    assert message in fails(main, "--runs", 0, *arguments)


def test_a_model_worse_than_bicubic_fails(untrained, tmp_path, fails):
    untrained().save(tmp_path / "model.safetensors")
    arguments = "--model", tmp_path, "--runs", 0, "--variant", "tflite-float32"
    assert "the gain in dB over bicubic on chart is -" in fails(main, *arguments)
    assert main([*map(str, arguments), "--min-gain=-10"]) == 0


def test_a_file_is_judged_against_its_checkpoint(exported, untrained):
    files = [bundled_file("small-x2", "rgb"), FILE, exported(file_format="onnx", precision="int8")]
    results = bench(files, checkpoint="small-x2", runs=0, max_psnr_loss=0.1)
    losses = [row.quality["chart"].loss_db for row in results.rows if row.file_bytes]
    assert results.failures == [] and len(losses) == 3 and None not in losses

    other = bench(bundled_file("tiny-x2", "rgb"), checkpoint="small-x2", runs=0)
    assert [failure.gate for failure in other.failures] == ["max_psnr_loss"]
    with pytest.raises(PisrError, match="is x2, and small-x3 is x3"):
        bench(FILE, checkpoint="small-x3")
    with pytest.raises(PisrError, match="give one with --model"):
        bench("small-x2", checkpoint="small-x2", variant="tflite-int8")


def test_a_file_with_a_fixed_strength_is_judged_at_that_strength(exported):
    results = bench(exported(precision="float32", strength=0.5), checkpoint="small-x2", runs=0)
    assert abs(results.rows[-1].quality["chart"].loss_db) < 0.1
