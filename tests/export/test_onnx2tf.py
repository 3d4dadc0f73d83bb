import pytest
from support import gap, noise, psnr, shared, stock, without

from pisr.benchmarks.cli import main as bench
from pisr.data import generated
from pisr.export.cli import main
from pisr.runtime import PisrError, Upscaler
from pisr.runtime.backends import open_backend

pytestmark = pytest.mark.onnx2tf
ROUTE = ["--format", "tflite", "--converter", "onnx2tf"]


def test_tensorflows_own_interpreter_runs_the_default_file(exported):
    import tensorflow as tf

    for size in ((1, 1), (37, 53)):
        pixels = noise(*size, 3)
        assert (
            gap(stock(exported(), pixels, tf.lite.Interpreter), Upscaler(exported())(pixels)) <= 1
        )


@pytest.mark.parametrize(
    ("name", "precision", "least_db"),
    [("small-x2", "int8", 33), ("small-x3", "float32", 55), ("fsrcnn-x2-bicubic", "float16", 50)],
)
def test_our_onnx_files_convert(exported, tmp_path, name, precision, least_db):
    source, target = exported(name, "onnx", "float32"), tmp_path / "m.tflite"
    assert (
        main([str(source), *ROUTE, "--precision", precision, "--size", "64x48", "-o", str(target)])
        == 0
    )
    image = generated.chart()[:100, :150]
    assert psnr(Upscaler(target)(image), Upscaler(source)(image) + 1e-9) > least_db


def test_a_third_party_model_converts_offline_and_untouched(tmp_path, monkeypatch):
    source, target = tmp_path / "theirs.onnx", tmp_path / "theirs-onnx2tf.tflite"
    source.write_bytes(content := shared("peers/quality/etds_t_x3.onnx").read_bytes())
    # The converter's process loads this first, and dies on any attempt to reach a host.
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(
        "import os, sys\nsys.addaudithook(lambda e, _: e == 'socket.getaddrinfo' and os._exit(9))"
    )
    monkeypatch.setenv("PYTHONPATH", str(hooks))
    monkeypatch.chdir(tmp_path)
    assert main([source.name, *ROUTE, "--calibrate", str(shared("data/valid/DIV2K"))]) == 0
    assert (set(tmp_path.iterdir()), source.read_bytes()) == ({source, target, hooks}, content)
    upscale, image = Upscaler(target), generated.chart()[:90, :300]
    assert (upscale.scale, upscale.info.receptive_field) == (3, 15)
    assert psnr(upscale(image), open_backend(content, source).run(image)) > 30
    assert bench(["--model", str(target), "--runs", "1"]) == 0


def test_empty_and_wrong_sized_results_are_refused(exported, tmp_path):
    from pisr.export.flatbuffer import make, serialise
    from pisr.export.onnx2tf.conversion import with_metadata
    from pisr.export.verification import ONNX2TF_INT8, verify

    empty = serialise(make("Model", version=3, subgraphs=[make("SubGraph")]))
    with pytest.raises(PisrError, match="empty"):
        with_metadata(empty, Upscaler().info, tmp_path)
    with pytest.raises(PisrError, match="returns shape"):
        verify(exported().read_bytes(), tmp_path, Upscaler("small-x3"), ONNX2TF_INT8)


def test_a_file_that_is_not_onnx_is_explained(tmp_path, fails):
    (tmp_path / "a.onnx").write_text("hello")
    assert "a.onnx cannot be run" in fails(main, tmp_path / "a.onnx", *ROUTE, "-o", tmp_path)


def test_it_needs_no_pytorch_and_keeps_a_u_shaped_models_metadata(exported, untrained, tmp_path):
    source = exported(untrained(family="unet", input="rgb"), "onnx", "float32")
    options = ["--precision", "float32", "--size", "48x40", "-o", tmp_path / "m.tflite"]
    done = without(["torch"], "export", source, *ROUTE, *options)
    assert done.returncode == 0, done.stderr
    converted, image = Upscaler(tmp_path / "m.tflite"), noise(51, 70, 3)
    assert converted.info == Upscaler(source).info
    assert gap(converted(image), Upscaler(source)(image)) <= 1
