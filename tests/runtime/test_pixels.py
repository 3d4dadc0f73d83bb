"""The runtime against docs/pixels.md, to the byte."""

from functools import cache

import numpy as np
import pixels_reference as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import gap, noise

from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file

MODELS = st.sampled_from(["tiny-x2", "small-x3", "small-x4"])
SHAPES = st.tuples(st.integers(1, 70), st.integers(1, 70))
RATIOS = st.sampled_from([None, 0.1, 0.4, 0.5, 0.9, 1, 1.1, 1.5, 2, 2.25, 3, 5.3])
STRENGTHS = st.sampled_from([1, 1, 0, 0.3, 2])


@cache
def tiled(model, strength):
    return Upscaler(model, 2, strength=strength, tile_pixels=900)


def size_for(shape, down, across):
    if down is None:
        return None
    return max(1, round(shape[1] * (across or down))), max(1, round(shape[0] * down))


def with_holes(rgba):
    rgba[..., 3] = np.where(rgba[..., 3] < 100, rgba[..., 3] // 20, rgba[..., 3])
    rgba[10:30, 5:40, 3], rgba[35:, 30:, 3] = 0, 255
    return rgba


@settings(derandomize=True, deadline=None, max_examples=120)
@given(MODELS, SHAPES, st.sampled_from([(), (3,), (4,)]), RATIOS, st.none() | RATIOS, STRENGTHS)
def test_images_follow_the_specification(model, shape, channels, down, across, strength):
    image, size = noise(*shape, *channels), size_for(shape, down, across)
    image = with_holes(image) if channels == (4,) else image
    path = bundled_file(model, "rgb" if channels else "luma")
    expected = reference.image(path, image, size, strength)
    assert gap(tiled(model, strength)(image, size=size), expected) == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(MODELS, SHAPES, RATIOS, st.none() | RATIOS, st.sampled_from(sorted(reference.COSITED)))
def test_frames_follow_the_specification(model, shape, down, across, siting):
    planes = noise(*shape), noise((shape[0] + 1) // 2, (shape[1] + 1) // 2, 2)
    size = size_for(shape, down, across)
    expected = reference.frame(bundled_file(model, "luma"), planes, size, siting=siting)
    result = tiled(model, 1).frame(planes, size=size, siting=siting)
    assert list(map(gap, result, expected)) == [0, 0]


@pytest.mark.parametrize("size", [(3001, 7), (1700, 20), (777, 4), (3, 2)])
def test_wide_planes_have_no_seams(size):
    """These cross the interpolated tiles, and the pieces that the output is made in."""
    image, planes = with_holes(noise(12, 2301, 4)), (noise(12, 2301), noise(6, 1151, 2))
    upscale, path = Upscaler("tiny-x2"), bundled_file("tiny-x2", "rgb")
    assert gap(upscale(image, size=size), reference.image(path, image, size)) == 0
    expected = reference.frame(bundled_file("tiny-x2", "luma"), planes, size)
    assert list(map(gap, upscale.frame(planes, size=size), expected)) == [0, 0]
