"""pisr-export and `export`: names, messages, and the files that they may replace."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from support import examples, gap, without

from pisr.export import conversion, export
from pisr.export.cli import main
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import PisrError, Upscaler


def names():
    return [path.name for path in Path().iterdir()]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_with_no_arguments_it_writes_a_full_integer_any_size_rgb_file():
    assert main(["--format", "tflite"]) == 0
    interpreter = Interpreter("small-x2.tflite")
    types = {np.dtype(tensor["dtype"]).name for tensor in interpreter.get_tensor_details()}
    assert types == {"uint8", "int8", "int32"}
    assert interpreter.get_input_details()[0]["shape_signature"].tolist() == [1, -1, -1, 3]
    for size in ((1, 1), (7, 12)):
        flat = np.full((1, *size, 3), (250, 3, 99), np.uint8)
        big = interpreter.get_signature_runner()(input=flat)["output"]
        assert gap(big, flat.repeat(2, 1).repeat(2, 2)) == 0


def test_the_manuals_python_runs():
    for example in examples("docs/export.md", "python"):
        exec(example, {})


def test_the_function_returns_a_result_and_leaves_the_process_alone(tmp_path, pictures, capsys):
    updates, state = [], torch.get_rng_state()
    result = export(
        "tiny-x2",
        input="luma",
        size=(8, 6),
        strength=0.5,
        calibrate=pictures,
        progress=updates.append,
    )
    assert names() == [result.path.name] == ["tiny-x2-luma-8x6-strength0.5.tflite"]
    assert (result.info, result.size_bytes) == (
        Upscaler(result.path).info,
        result.path.stat().st_size,
    )
    assert [(update.done, update.total) for update in updates] == [(n, 4) for n in (1, 2, 3, 4)]
    assert capsys.readouterr() == ("", "")
    assert torch.is_grad_enabled() and torch.equal(state, torch.get_rng_state())


def test_a_precision_that_is_asked_for_is_in_the_name():
    assert export("tiny-x2", precision="int8").path.name == "tiny-x2-int8.tflite"


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize(
    ("stated", "words"),
    [(True, "are for research only"), (False, "not limited to research"), (None, "does not say")],
)
def test_the_terms_are_in_the_file_and_are_printed(tmp_path, capsys, file_format, stated, words):
    replace(Checkpoint.load("tiny-x2"), research_only=stated).save(tmp_path / "a.safetensors")
    assert main(["a.safetensors", "--format", file_format]) == 0
    assert words in capsys.readouterr().out
    assert Upscaler(f"a.{file_format}").info.research_only is stated


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
def test_only_an_earlier_export_is_replaced_without_force(tmp_path, fails, file_format):
    path = tmp_path / f"m.{file_format}"
    line = ["tiny-x2", "--format", file_format, "-o", str(path)]
    edited = export("small-x3", path, format=file_format).path.read_bytes() + b"mine"
    assert main(line) == 0
    assert Upscaler(path).scale == 2
    for content in (b"somebody's model", edited):
        path.write_bytes(content)
        assert "--force" in fails(main, *line)
        assert path.read_bytes() == content
    assert main([*line, "--force"]) == 0
    assert names() == [Upscaler(path).path.name]


def test_a_second_export_to_one_path_is_refused(pictures):
    def export_again(_):
        with pytest.raises(PisrError, match="another run"):
            export("small-x3", "m.tflite")
        refusals.append(True)

    refusals = []
    export("tiny-x2", "m.tflite", calibrate=pictures, progress=export_again)
    assert refusals and Upscaler("m.tflite").scale == 2


@pytest.mark.parametrize("options", [{"precision": "float32"}, {}, {"size": (3840, 2160)}])
def test_a_file_that_disagrees_with_pytorch_never_takes_the_name(monkeypatch, options):
    def write_wrongly(graph, *arguments):
        tail = graph["tail"]._replace(weight=graph["tail"].weight.flip(3))
        return write(graph | {"tail": tail}, *arguments)

    path, write = export("tiny-x2", "m.tflite").path, conversion.write_tflite
    earlier = path.read_bytes()
    monkeypatch.setattr(conversion, "write_tflite", write_wrongly)
    with pytest.raises(PisrError, match="differs from its source"):
        export("tiny-x2", path, **options)
    assert (names(), path.read_bytes()) == ([path.name], earlier)


def test_int8_that_is_far_from_its_float_model_is_refused():
    model = Checkpoint.load("small-x2")
    model.int8.weights[-1].mul_(0.5)
    with pytest.raises(PisrError, match="--calibrate"):
        export(model)


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
def test_a_4k_file_is_verified_on_small_images(monkeypatch, file_format):
    def record(graph, pixels):
        sizes.append(pixels.size)
        return run(graph, pixels)

    sizes, run = [], conversion.run_in_torch
    monkeypatch.setattr(conversion, "run_in_torch", record)
    path = export("tiny-x2", format=file_format, size=(3840, 2160)).path
    assert path.name == f"tiny-x2-3840x2160.{file_format}" and max(sizes) < 100_000


def test_bad_requests_are_explained(fails):
    tflite, onnx = ["--format", "tflite"], ["--format", "onnx"]
    assert "did you mean small-x2" in fails(main, "smal-x2", *onnx)
    assert "--format tflite" in fails(main, *onnx, "--precision", "float16")
    assert "--format tflite" in fails(main, *onnx, "--converter", "onnx2tf")
    assert "end its name in .onnx" in fails(main, *onnx, "-o", "model.safetensors")
    assert "no images" in fails(main, *tflite, "--calibrate", ".")
    assert "--precision int8" in fails(main, *onnx, "--calibrate", ".")
    assert "--converter onnx2tf" in fails(main, "theirs.onnx", *tflite)
    assert "smaller --size" in fails(main, "small-x4", *tflite, "--size", "8192x8192")
    for strength in ("2.1", "-1", "nan"):
        assert "from 0 to 2" in fails(main, *tflite, "--strength", strength)
    for options in ({"format": "gif"}, {"input": "yuv"}, {"size": (0, 4)}, {"size": "4x4"}):
        with pytest.raises(PisrError):
            export(**options)
    assert not names()


def test_without_pytorch_the_extra_is_named():
    done = without(["torch"], "export", "--format", "tflite")
    assert done.returncode == 1 and "'export' extra" in done.stderr
