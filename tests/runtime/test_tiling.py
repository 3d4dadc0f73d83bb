from dataclasses import replace
from functools import partial

import numpy as np
import pixels_reference as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import gap, noise

from pisr.runtime import PisrError, Upscaler
from pisr.runtime.backends import Backend, open_backend
from pisr.runtime.catalog import bundled_file
from pisr.runtime.engine import Engine
from pisr.runtime.tiling import Tiler, shape_of, whole


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.tuples(st.integers(1, 3000), st.integers(1, 3000)),
    st.integers(1, 12),
    st.sampled_from([1, 2, 4]),
    st.integers(4000, 120_000),
    st.integers(1, 9),
)
def test_tiles_cover_an_image_once_with_their_halo(shape, halo, alignment, pixels, threads):
    tiler, covered = Tiler(shape, halo, alignment), np.zeros(shape, np.uint8)
    tile_shape = tiler.best_shape(whole(shape), pixels, threads)
    assert tile_shape[0] * tile_shape[1] <= pixels
    for tile in tiler.tiles(whole(shape), tile_shape):
        covered[tile.core] += 1
        assert shape_of(tile.area) == tile_shape
        for read, kept, length in zip(*tile, shape, strict=True):
            assert read.start % alignment == read.stop % alignment == 0
            assert 0 <= read.start <= max(kept.start - halo, 0)
            assert length + alignment > read.stop >= min(kept.stop + halo, length)
    assert (covered == 1).all()


@pytest.mark.parametrize("size", [None, (250, 151), (100, 300)])
@pytest.mark.parametrize("shape", [(1, 1), (101, 163)])
def test_a_u_shaped_colour_model_has_no_seams(u_shaped, shape, size):
    image = noise(*shape, 3)
    tiled = Upscaler(u_shaped, 2, tile_pixels=1500)(image, size=size)
    assert gap(tiled, reference.image(u_shaped, image, size)) == 0


def test_that_model_does_show_seams_if_its_halo_is_too_small(u_shaped):
    upscale, image = Upscaler(u_shaped), noise(101, 163, 3)
    backend = partial(open_backend, u_shaped.read_bytes(), u_shaped)
    engine = Engine(backend, replace(upscale.info, receptive_field=5), tile_pixels=1500)
    assert gap(engine(image), upscale(image)) > 0


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize(
    "model",
    ["small-x2", "small-x3", "small-x4", "large-x2", bundled_file("small-x3", "luma")],
    ids=str,
)
def test_tiled_output_equals_untiled(model, channels):
    image = noise(101, 563, *channels)
    if channels == (4,):
        image[20:60, 30:300, 3] = 0
    assert gap(Upscaler(model, 2, tile_pixels=1500)(image), Upscaler(model, 1)(image)) == 0


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize("size", [(1, 1), (30, 40), (17, 95), (71, 83)])
def test_a_fixed_size_file_tiles_without_seams(exported, file_format, size):
    image = noise(*size, 3)
    fixed, free = (Upscaler(exported(file_format=file_format, size=s)) for s in ((40, 30), None))
    assert gap(fixed(image), free(image)) == 0


def test_a_fixed_size_too_small_to_tile_is_refused(exported):
    with pytest.raises(PisrError, match="larger --size"):
        Upscaler(exported(size=(8, 8)))(noise(9, 9))


@pytest.mark.parametrize("scale", [1, 3])
def test_an_untiled_engine_gives_any_backend_the_whole_image(scale):
    class Mirror(Backend):
        channels, fixed_size = 3, None

        def feed(self, pixels):
            self.pixels = pixels

        def invoke(self):
            self.pixels = self.pixels[:, ::-1].repeat(scale, 0).repeat(scale, 1)

        def result(self):
            return self.pixels

    image, backend = noise(300, 700, 3), Mirror()
    assert gap(Engine.untiled(backend, scale)(image), backend.run(image)) == 0
