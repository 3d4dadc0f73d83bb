"""What TFLite and ONNX files compute."""

from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image
from support import ROOT, gap, noise, photo, psnr, stock

from pisr.data.generated import chart
from pisr.export.delegation import delegation, delegation_of
from pisr.export.reference import run_in_torch
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.graph import upscale
from pisr.networks.int8 import Int8Student
from pisr.runtime import Upscaler, catalog
from pisr.runtime.colour import LUMA_WEIGHTS

FLOATS = [("tflite", "float32"), ("tflite", "float16"), ("onnx", "float32")]
INT8 = [("tflite", "int8"), ("onnx", "int8")]
FIXTURES = ROOT / "tests/fixtures"
FSRCNNS = ["fsrcnn-x2-bicubic", str(FIXTURES / "v1-runs/fsrcnn")]  # residual, and as in the paper
BUNDLED = ["small-x2", "small-x3", "small-x4", *FSRCNNS]
STUDENTS = {
    "colour chain": {"input": "rgb", "scale": 3},
    "unet": {"family": "unet", "input": "rgb"},
    "deep unet": {"family": "unet", "input": "rgb", "widths": (8,) * 3, "depths": (2, 2, 2, 2, 3)},
    "luma unet": {"family": "unet", "scale": 4},
    "vdsr": {"family": "vdsr", "kernels": (3, 3, 3)},
}


@pytest.fixture
def checkpoint(untrained):
    """A bundled model, or one of STUDENTS."""
    return lambda name: untrained(**STUDENTS[name]) if name in STUDENTS else Checkpoint.load(name)


def image_for(kind, height=33, width=47):
    return photo(height, width)[..., : 3 if kind == "rgb" else 1]


@pytest.mark.parametrize(("file_format", "precision"), FLOATS)
@pytest.mark.parametrize("name", ["small-x2", *FSRCNNS, *STUDENTS])
def test_float_files_are_within_one_level_of_the_student(
    exported, checkpoint, name, file_format, precision
):
    model = checkpoint(name)
    image, kind = image_for(model.spec.input), model.spec.input
    actual = Upscaler(exported(model, file_format, precision, kind))(image)
    assert gap(actual, run_in_torch(model.student.graph(), image)) <= 1


@pytest.mark.parametrize("name", ["small-x3-bicubic", *FSRCNNS])
def test_the_luma_of_a_luma_students_rgb_file_is_the_students(exported, name):
    rgb, graph = photo(33, 47), Checkpoint.load(name).student.graph()
    big = Upscaler(exported(name, precision="float32"))(rgb)
    expected = upscale(graph, torch.tensor(rgb @ LUMA_WEIGHTS / 255).float()[None, None]) * 255
    unclipped = (big.min(2) > 0) & (big.max(2) < 255)
    assert np.abs(big @ LUMA_WEIGHTS - expected[0, 0].numpy())[unclipped].max() <= 1


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize("name", BUNDLED)
def test_int8_files_do_the_arithmetic_that_was_trained(exported, name, file_format):
    int8 = Checkpoint.load(name).int8
    image, kind = image_for(int8.spec.input, 96, 128), int8.spec.input
    actual = Upscaler(exported(name, file_format, kind=kind))(image)
    assert (actual != run_in_torch(int8.graph(), image)).mean() < 0.01


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("name", STUDENTS)
def test_each_kind_of_student_gives_the_same_int8_image_in_both_formats(
    exported, checkpoint, name, kind
):
    model, image = checkpoint(name), image_for(kind)
    tflite, onnx = (Upscaler(exported(model, *variant, kind))(image) for variant in INT8)
    assert (tflite != onnx).mean() < 0.01
    assert psnr(tflite, run_in_torch(graph_for(model.student, kind), image)) > 45


@pytest.mark.parametrize("name", BUNDLED)
def test_colour_lands_in_the_right_phase(exported, name):
    ramp = np.dstack([*np.mgrid[:16, :16] * 12 + 30, np.full((16, 16), 90)]).astype(np.uint8)
    big = stock(exported(name), ramp).astype(float)
    scale = len(big) // 16
    down, across = (np.mgrid[: len(big), : len(big)] + 0.5) / scale - 0.5
    error = big[..., 0] - big[..., 1] - 12 * (down - across)
    assert np.abs(error)[scale:-scale, scale:-scale].max() <= 2


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("name", catalog.bundled_names())
def test_bundled_files_run_in_one_xnnpack_partition(name, kind):
    assert delegation(catalog.bundled_file(name, kind).read_bytes()) == "whole"


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("name", STUDENTS)
def test_new_students_stay_in_one_partition_through_resizes(exported, checkpoint, name, precision):
    content = exported(checkpoint(name), precision=precision).read_bytes()
    interpreter = Interpreter(model_content=content)
    for size in ((4, 4), (96, 128), (8, 60), (4, 4)):
        interpreter.resize_tensor_input(0, (1, *size, 3))
        interpreter.allocate_tensors()
        interpreter.invoke()
        assert delegation_of(interpreter, content) == "whole"


def test_delegation_tells_when_xnnpack_runs_a_part_or_nothing(exported):
    from ai_edge_litert import schema_py_generated as schema

    from pisr.export.flatbuffer import serialise

    content = exported(precision="float32").read_bytes()
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    assert delegation_of(interpreter, content) == "none"
    model = schema.ModelT.InitFromPackedBuf(content)
    model.operatorCodes[-1].builtinCode = schema.BuiltinOperator.ZEROS_LIKE
    assert delegation(serialise(model)) == "partial"


def test_a_stock_interpreter_refuses_a_size_that_is_not_aligned(exported, checkpoint):
    path = exported(checkpoint("deep unet"))
    assert Upscaler(path).info.alignment == 4
    for size in ((1, 1), (8, 10), (9, 8)):
        with pytest.raises(RuntimeError):
            stock(path, noise(*size, 3))


def test_a_fixed_size_file_has_no_dynamic_shape(exported):
    interpreter = Interpreter(str(exported(precision="float16", size=(40, 30))))
    assert all(min(t["shape_signature"]) > 0 for t in interpreter.get_tensor_details())
    assert interpreter.get_output_details()[0]["shape"].tolist() == [1, 60, 80, 3]


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize("size", [(45, 38), (43, 40)])
def test_a_fixed_size_need_not_be_aligned_and_tiles_without_seams(
    exported, checkpoint, file_format, size
):
    model = checkpoint("deep unet")
    fixed, any_size = (exported(model, file_format, size=each) for each in (size, None))
    if file_format == "tflite":
        image = noise(*size[::-1], 3)
        assert gap(stock(fixed, image), Upscaler(any_size)(image)) == 0
    for image in (noise(*size[::-1], 3), noise(53, 70, 3)):
        assert gap(Upscaler(fixed)(image), Upscaler(any_size)(image)) == 0


def test_int8_onnx_is_qdq(exported):
    kinds = {node.op_type for node in onnx.load(exported(file_format="onnx")).graph.node}
    assert {"QuantizeLinear", "DequantizeLinear", "Conv"} <= kinds


@pytest.mark.parametrize("name", ["small-x2", "unet", "deep unet"])
def test_an_aligned_block_depends_only_on_its_halo(exported, checkpoint, name):
    run = Upscaler(exported(checkpoint(name), kind="luma"))
    halo, block = run.info.halo, run.info.alignment
    image, other = noise(96, 96), noise(96, 96, seed=1)
    kept = (slice(48 - halo, 48 + block + halo),) * 2
    other[kept] = image[kept]
    result = (slice(96, 96 + 2 * block),) * 2
    assert gap(run(other)[result], run(image)[result]) == 0


@pytest.mark.parametrize("name", ["small-x2", "fsrcnn-x2-bicubic"])
def test_a_checkpoint_with_no_int8_stage_still_exports(pictures, exported, name):
    unrounded = Upscaler(exported(name, precision="float32"))(photo())
    model = replace(Checkpoint.load(name), int8=None)
    results = [Upscaler(exported(model, calibrate=folder))(photo()) for folder in (None, pictures)]
    assert min(psnr(result, unrounded) for result in results) > 38
    assert gap(*results) > 0


def test_a_model_for_blurry_input_exports_though_sharp_input_saturates_it(exported):
    blurry = cv2.GaussianBlur(chart(), (0, 0), 2)
    model = Checkpoint.load("small-x2")
    int8 = Int8Student(model.student, [torch.tensor(blurry).permute(2, 0, 1)[None] / 255])
    upscale = Upscaler(exported(replace(model, int8=int8)))
    unrounded = Upscaler(exported(precision="float32"))
    assert psnr(upscale(blurry), unrounded(blurry)) > 50
    assert psnr(upscale(chart()), unrounded(chart())) < 38  # over the limit of 3 levels RMS


@pytest.mark.parametrize(
    ("source", "stem"), [("v1.safetensors", "v1"), ("v1-runs/fsrcnn", "v1-fsrcnn")]
)
def test_a_format_1_checkpoint_exports_to_the_file_that_it_gave_then(exported, source, stem):
    old, new, image = FIXTURES / f"{stem}.tflite", exported(FIXTURES / source), noise(23, 31, 3)
    assert gap(stock(new, image), stock(old, image)) == 0
    assert Upscaler(new).info == Upscaler(old).info


@pytest.mark.parametrize("name", ["v1.tflite", "v1.onnx", "v1-fsrcnn.tflite"])
def test_a_format_1_file_gives_the_same_image(name):
    path = FIXTURES / name
    assert gap(Upscaler(path)(photo(16, 20)), Image.open(path.with_suffix(".png"))) <= 1
