from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from support import gap, noise, photo, psnr, stock

from pisr.export import exporter
from pisr.export.cli import main
from pisr.export.exporter import export
from pisr.export.reference import run_in_torch
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import Upscaler
from pisr.runtime.backends import open_backend
from pisr.runtime.catalog import bundled_names
from pisr.runtime.colour import LUMA_WEIGHTS

FLOATS = [("tflite", "float32"), ("tflite", "float16"), ("onnx", "float32")]
MODELS = ["small-x2", "small-x3", "small-x4", "fsrcnn-x2-bicubic"]


def test_with_no_arguments_it_writes_a_full_integer_any_size_rgb_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["--format", "tflite"]) == 0
    interpreter = Interpreter("small-x2.tflite")
    assert {np.dtype(t["dtype"]).name for t in interpreter.get_tensor_details()} == {
        "uint8",
        "int8",
        "int32",
    }
    assert interpreter.get_input_details()[0]["shape_signature"].tolist() == [1, -1, -1, 3]
    for size in ((1, 1), (7, 12)):
        flat = np.full((1, *size, 3), (250, 3, 99), np.uint8)
        big = interpreter.get_signature_runner()(input=flat)["output"]
        assert gap(big, flat.repeat(2, 1).repeat(2, 2)) == 0


@pytest.mark.parametrize(("file_format", "precision"), FLOATS)
@pytest.mark.parametrize("name", MODELS)
def test_float_files_are_within_one_level_of_the_student(exported, name, file_format, precision):
    student, rgb = Checkpoint.load(name).student, photo(33, 47)
    plane = rgb[..., 1:2]
    assert (
        gap(
            Upscaler(exported(name, file_format, precision, "luma"))(plane),
            run_in_torch(student.upscale, plane),
        )
        <= 1
    )
    # The RGB file's luma is the student's answer to the picture's luma, wherever nothing clips.
    big = Upscaler(exported(name, file_format, precision))(rgb)
    expected = (
        student.upscale(torch.tensor(rgb @ LUMA_WEIGHTS / 255).float()[None, None])[0, 0].numpy()
        * 255
    )
    unclipped = (big.min(2) > 0) & (big.max(2) < 255)
    assert np.abs(big @ LUMA_WEIGHTS - expected)[unclipped].max() <= 1


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize("name", MODELS)
def test_int8_files_do_the_arithmetic_that_was_trained(exported, name, file_format):
    plane = photo()[..., 1:2]
    actual = Upscaler(exported(name, file_format, kind="luma"))(plane)
    assert (actual != run_in_torch(Checkpoint.load(name).int8.upscale, plane)).mean() < 0.01


@pytest.mark.parametrize("name", MODELS)
def test_colour_lands_in_the_right_phase(exported, name):
    ramp = np.dstack([*np.mgrid[:16, :16] * 12 + 30, np.full((16, 16), 90)]).astype(np.uint8)
    big = stock(exported(name), ramp).astype(float)
    scale = len(big) // 16
    down, across = (np.mgrid[: len(big), : len(big)] + 0.5) / scale - 0.5
    assert (
        np.abs(big[..., 0] - big[..., 1] - 12 * (down - across))[scale:-scale, scale:-scale].max()
        <= 2
    )


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("name", bundled_names())
def test_everything_runs_in_one_xnnpack_partition(exported, name, kind):
    path = exported(name, kind=kind)
    assert open_backend(path.read_bytes(), path).describe() == "LiteRT XNNPACK"


def test_a_fixed_size_file_has_no_dynamic_shape(exported):
    interpreter = Interpreter(str(exported(precision="float16", size=(40, 30))))
    assert all(min(t["shape_signature"]) > 0 for t in interpreter.get_tensor_details())
    assert interpreter.get_output_details()[0]["shape"].tolist() == [1, 60, 80, 3]


def test_int8_onnx_is_qdq(exported):
    kinds = {node.op_type for node in onnx.load(exported(file_format="onnx")).graph.node}
    assert {"QuantizeLinear", "DequantizeLinear", "Conv"} <= kinds


def test_the_receptive_field_is_true(exported):
    upscale, plane = Upscaler(exported(kind="luma")), noise(41, 41)
    reach = upscale.info.receptive_field // 2
    other = noise(41, 41, seed=1)
    other[20 - reach : 21 + reach, 20 - reach : 21 + reach] = plane[
        20 - reach : 21 + reach, 20 - reach : 21 + reach
    ]
    assert gap(upscale(other)[40:42, 40:42], upscale(plane)[40:42, 40:42]) == 0


@pytest.mark.parametrize("name", ["small-x2", "fsrcnn-x2-bicubic"])
def test_a_checkpoint_with_no_int8_stage_still_exports(tmp_path, pictures, exported, name):
    unrounded = Upscaler(exported(name, precision="float32"))(photo())
    checkpoint, results = replace(Checkpoint.load(name), int8=None), []
    for calibrate in (None, pictures):
        export(checkpoint, tmp_path / "m.tflite", calibrate=calibrate)
        results.append(Upscaler(tmp_path / "m.tflite")(photo()))
        assert psnr(results[-1], unrounded) > 38
    assert gap(*results) > 0


def test_a_file_that_disagrees_with_pytorch_never_takes_the_name(tmp_path, monkeypatch, fails):
    write = exporter.write_tflite
    monkeypatch.setattr(exporter, "write_tflite", lambda network: write(replace(network, skips=[])))
    (tmp_path / "m.tflite").write_text("the last good one")
    assert "differs from its source" in fails(
        main, "--format", "tflite", "--precision", "float32", "-o", tmp_path / "m.tflite"
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the last good one"]


def test_bad_requests_are_explained(tmp_path, monkeypatch, fails):
    monkeypatch.chdir(tmp_path)
    assert "did you mean small-x2" in fails(main, "smal-x2", "--format", "onnx")
    assert "--format tflite" in fails(main, "--format", "onnx", "--precision", "float16")
    assert "end its name in .onnx" in fails(main, "--format", "onnx", "-o", "model.safetensors")
    assert "no pictures" in fails(main, "--format", "tflite", "--calibrate", ".")
    assert "--converter onnx2tf" in fails(main, "theirs.onnx", "--format", "tflite")
    assert not list(tmp_path.iterdir())
