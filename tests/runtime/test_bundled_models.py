import numpy as np
import pytest
from support import gap, noise, photo, psnr, shared, stock

from pisr.benchmarks.metrics import studio_luma
from pisr.data.degradations import shrink
from pisr.data.folders import find_images, read_image
from pisr.data.pixels import with_channels
from pisr.data.resize import bicubic, crop_to_multiple
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file, bundled_names
from pisr.training.planning import inherited
from pisr.training.recipe import make_recipe, read_request, with_base


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("name", bundled_names())
def test_the_files_are_the_checkpoints(exported, name, kind):
    pixels = noise(20, 24, *[3] * (kind == "rgb"))
    assert (
        gap(stock(bundled_file(name, kind), pixels), stock(exported(name, kind=kind), pixels)) == 0
    )


@pytest.mark.parametrize("name", bundled_names())
def test_each_checkpoint_came_from_its_committed_recipe(name):
    model, settings = Checkpoint.load(name), with_base(read_request(name))
    layers, init = [settings], settings.get("init")
    if init in bundled_names():
        start = Checkpoint.load(init)
        layers = [inherited(start.spec, start.recipe), settings]
        layers.append({"research_only": True} if start.research_only else {})
    elif init:  # a run of the recipe of that name
        start = make_recipe(with_base(read_request(init.removeprefix("runs/"))))
        layers = [inherited(start.spec, start.model_dump()), settings]
    assert make_recipe(*layers) == make_recipe(model.recipe)
    # Models that go into other people's apps never learn from research-only data.
    assert model.research_only is name.endswith("-bicubic")
    assert model.research_only or not str(init).endswith("-bicubic")


@pytest.mark.parametrize("name", bundled_names())
def test_every_flat_grey_and_colour_maps_to_itself(name):
    luma, rgb = (Upscaler(bundled_file(name, kind), 1) for kind in ("luma", "rgb"))
    for level, colour in enumerate(noise(256, 3)):
        assert (luma(np.full((3, 2), level, np.uint8)) == level).all()
        assert (rgb(np.full((3, 2, 3), colour)) == colour).all()


@pytest.mark.parametrize("name", bundled_names())
def test_a_ramp_shows_no_bands(name):
    upscale = Upscaler(name)
    ramp = np.tile(np.linspace(0, 255, 700).round().astype(np.uint8), (20, 1))
    true = ((np.arange(700 * upscale.scale) + 0.5) / upscale.scale - 0.5) * 255 / 699
    for error in (upscale(ramp) - true, upscale(ramp.T).T - true):
        assert np.abs(error).max() < 2.5
        assert error.std() < 0.65  # rounding to 8 bits alone gives 0.29


@pytest.mark.parametrize("name", bundled_names())
def test_each_beats_bicubic_on_a_photo(name):
    upscale, high = Upscaler(name), photo(192, 192)
    low = bicubic(high, 192 // upscale.scale, 192 // upscale.scale)
    assert psnr(upscale(low), high) > psnr(bicubic(low, 192, 192), high) + 0.5


def test_the_default_file_beats_bicubic_by_1_5_db_on_a_stock_interpreter(exported):
    scores = []
    for path in find_images(shared("data/benchmark/Set14")):
        high = crop_to_multiple(with_channels(read_image(path), 3), 2)
        output = stock(exported(), shrink(high, 2))
        scores.append(psnr(*(studio_luma(image[2:-2, 2:-2]) for image in (output, high))))
    assert len(scores) == 14 and np.mean(scores) > 30.32 + 1.5
