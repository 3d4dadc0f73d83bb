import cv2
import numpy as np
import pytest
from support import gap, noise, photo

from pisr.export.delegation import delegation
from pisr.runtime import Upscaler

VARIANTS = [
    ("small-x2", "tflite", "int8", "rgb"),
    ("small-x3", "onnx", "int8", "luma"),
    ("small-x4", "tflite", "float32", "rgb"),
    ("fsrcnn-x2-bicubic", "onnx", "float32", "luma"),
]


def text():
    """Black on white, where the network and the interpolation both overshoot."""
    page = np.full((40, 64, 3), 255, np.uint8)
    return cv2.putText(page, "Hey", (2, 28), 0, 1, (0, 0, 0), 2, cv2.LINE_AA)


@pytest.mark.parametrize("strength", [0, 0.5, 2])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_fixed_strength_agrees_with_the_upscalers(exported, variant, strength):
    fixed = Upscaler(exported(*variant, strength=strength))
    blended = Upscaler(exported(*variant), strength=strength)
    assert fixed.info.strength == strength
    face, page = (image[..., : fixed.info.channels] for image in (photo(48, 64), text()))
    assert gap(fixed(face), blended(face)) <= 3
    # The Upscaler clamps between the two passes of its interpolation, which shows at a few corners.
    assert np.mean(np.abs(fixed(page).astype(int) - blended(page)) > 3) < 0.02


@pytest.mark.parametrize("strength", [0, 0.5, 1.3, 2])
@pytest.mark.parametrize("spec", [{"kernels": (2, 2)}, {"family": "unet", "input": "rgb"}], ids=str)
def test_flat_colours_stay_exact_and_the_file_stays_in_xnnpack(exported, untrained, spec, strength):
    path = exported(untrained(**spec), strength=strength)
    assert delegation(path.read_bytes()) == "whole"
    upscale = Upscaler(path)
    for colour in [*noise(20, 3), (0, 255, 1), (255, 254, 0)]:
        assert np.all(upscale(np.full((3, 2, 3), colour, np.uint8)) == colour)
