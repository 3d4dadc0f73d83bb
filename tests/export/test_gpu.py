"""Fixed-size files on LiteRT's WebGPU accelerator, over software Vulkan."""

import numpy as np
import pytest
from support import ROOT, gap, photo, psnr

from pisr.runtime import Upscaler

pytestmark = pytest.mark.gpu
UNET = {"family": "unet", "input": "rgb", "widths": (8, 8, 8), "depths": (2, 2, 2, 2, 3)}


@pytest.fixture(autouse=True)
def software_vulkan(monkeypatch):
    (driver,) = ROOT.glob("build/tools/lavapipe/share/vulkan/icd.d/*.json")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))


def compiled(path):
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.hardware_accelerator import HardwareAccelerator

    return CompiledModel.from_file(str(path), HardwareAccelerator.GPU)


@pytest.mark.parametrize(
    ("model", "precision", "kind", "strength"),
    [
        ("small-x2", "int8", "rgb", 1),
        ("small-x3", "float16", "rgb", 1.5),
        ("tiny-x2", "int8", "luma", 0.5),
        ("fsrcnn-x2-bicubic", "float32", "luma", 1),
        ({"input": "rgb", "scale": 4}, "float16", "rgb", 1),
        (UNET, "float16", "rgb", 1),
        (UNET, "int8", "rgb", 1),
        (UNET, "float32", "luma", 1),
    ],
    ids=str,
)
def test_a_fixed_size_file_runs_wholly_on_the_gpu(
    exported, untrained, model, precision, kind, strength
):
    model = model if isinstance(model, str) else untrained(**model)
    variant = {"precision": precision, "kind": kind, "strength": strength}
    image = np.ascontiguousarray(photo(38, 45)[..., : 3 if kind == "rgb" else 1])
    expected = Upscaler(exported(model, **variant))(image)

    gpu = compiled(exported(model, size=(45, 38), **variant))
    assert gpu.is_non_cpu_fully_accelerated()
    inputs, outputs = gpu.create_input_buffers(0), gpu.create_output_buffers(0)
    inputs[0].write(image if precision == "int8" else image / np.float32(255))
    gpu.run_by_index(0, inputs, outputs)
    if precision == "int8":  # the GPU works in half floats, so some values round the other way
        actual = outputs[0].read(expected.size, np.uint8).reshape(expected.shape)
        assert gap(actual, expected) <= 6 and psnr(actual, expected + 1e-9) > 48
    else:
        actual = outputs[0].read(expected.size, np.float32).reshape(expected.shape)
        assert gap(np.rint(actual * 255).astype(int), expected) <= 2


def test_an_any_size_file_is_compiled_for_32x32(exported):
    (details,) = compiled(exported("tiny-x2")).get_input_tensor_details("serving_default").values()
    assert list(details["shape"]) == [1, 32, 32, 3]
