import numpy as np
import pytest
from support import gap, noise, photo, psnr, shared, stock

from pisr.benchmarks.quality import picture_sets, score
from pisr.data.resize import bicubic
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file, bundled_names
from pisr.training.recipe import make_recipe, read_settings

PLAIN = [name for name in bundled_names() if not name.startswith("fsrcnn")]


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("name", bundled_names())
def test_the_files_are_the_checkpoints(exported, name, kind):
    pixels = noise(19, 23, *[3] * (kind == "rgb"))
    assert (
        gap(stock(bundled_file(name, kind), pixels), stock(exported(name, kind=kind), pixels)) == 0
    )


@pytest.mark.parametrize("name", bundled_names())
def test_each_checkpoint_came_from_its_committed_recipe(name):
    saved = Checkpoint.load(name).recipe
    inherited = Checkpoint.load(saved.init).recipe.inherited() if saved.init else {}
    assert make_recipe(inherited, read_settings(name)) == saved
    # Models that go into other people's apps never learn from research-only data.
    assert name.endswith("-bicubic") or not str(saved.init).endswith("-bicubic")


@pytest.mark.parametrize("name", PLAIN)
def test_every_flat_grey_and_colour_maps_to_itself(name):
    luma, rgb = (Upscaler(bundled_file(name, kind), 1) for kind in ("luma", "rgb"))
    for level, colour in enumerate(noise(256, 3)):
        assert (luma(np.full((3, 2), level, np.uint8)) == level).all()
        assert (rgb(np.full((3, 2, 3), colour)) == colour).all()


@pytest.mark.parametrize("name", PLAIN)
def test_a_ramp_shows_no_bands(name):
    upscale = Upscaler(name)
    ramp = np.tile(np.linspace(0, 255, 700).round().astype(np.uint8), (20, 1))
    true = ((np.arange(700 * upscale.scale) + 0.5) / upscale.scale - 0.5) * 255 / 699
    for error in (upscale(ramp) - true, upscale(ramp.T).T - true):
        assert np.abs(error).max() < 2.5
        assert error.std() < 0.75  # rounding to 8 bits alone gives 0.29


@pytest.mark.parametrize("name", bundled_names())
def test_each_beats_bicubic_on_a_photo(name):
    upscale, high = Upscaler(name), photo(192, 192)
    low = bicubic(high, 192 // upscale.scale, 192 // upscale.scale)
    assert psnr(upscale(low), high) > psnr(bicubic(low, 192, 192), high) + 0.5


def test_the_default_file_beats_bicubic_by_1_5_db_on_a_stock_interpreter(exported):
    (set14,) = picture_sets([shared("data/benchmark/Set14")])
    scores = [
        score(stock(exported(), low), high, 2).psnr_db
        for low, high in set14.pairs(2, "rgb", "bicubic")
    ]
    assert np.mean(scores) > 30.32 + 1.5
