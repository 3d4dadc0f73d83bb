import shutil
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from support import gap, noise, photo, psnr, shared

from pisr.data import degradations, folders
from pisr.data.dataset import Dataset
from pisr.data.resize import crop_to_multiple
from pisr.training.batches import Batches
from pisr.training.recipe import make_recipe


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_bicubic_shrink_is_matlabs_to_the_bit(scale):
    for path in folders.find_images(shared("data/benchmark/Set5")):
        low = degradations.shrink(crop_to_multiple(folders.read_image(path), scale), scale)
        assert (
            gap(
                low, Image.open(path.parent.parent / f"LR_bicubic/X{scale}/{path.stem}x{scale}.png")
            )
            == 0
        )


@pytest.mark.parametrize("name", degradations.NAMED)
def test_each_degradation_keeps_the_picture_in_place(name):
    for high in (photo(93, 123), photo(93, 123)[..., 1].copy()):
        box = high.reshape(31, 3, 41, 3, *high.shape[2:]).mean((1, 3))
        assert psnr(degradations.NAMED[name](high, 3), box) > 27


def test_an_edsr_tree_is_split_as_its_folders_say(tmp_path):
    names = [
        "DIV2K/DIV2K_train_HR/1",
        "DIV2K/DIV2K_valid_HR/2",
        "DIV2K/DIV2K_train_LR_bicubic/X2/1x2",
        "benchmark/Set5/HR/3",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}.png").touch()
    assert folders.split([tmp_path]) == tuple([tmp_path / f"{name}.png"] for name in names[:2])


def test_unusable_files_are_listed_and_the_rest_used(pictures, tmp_path):
    folder = shutil.copytree(pictures, tmp_path / "data")
    (folder / "cut.png").write_bytes((folder / "coffee.png").read_bytes()[:999])
    Image.fromarray(noise(5, 90)).save(folder / "thin.png")
    Image.fromarray(noise(30, 30, 4)).save(folder / "small with alpha.webp")
    with closing(Dataset([folder], None, tmp_path)) as dataset:
        assert (len(dataset), len(dataset.validation)) == (4, 1)
        assert ["cut.png" in dataset.unusable[0], "thin.png" in dataset.unusable[1]] == [True, True]
        assert dataset.crop(200, np.random.default_rng(0)).shape == (200, 200)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_batches_are_aligned_pairs_that_depend_only_on_the_step(pictures, tmp_path, scale):
    recipe = make_recipe({"scale": scale, "data": {"degradation": "bicubic", "patch_size": 8}})
    with closing(Dataset([pictures], None, tmp_path)) as dataset:
        for step in (0, 130, 700):
            low, high = Batches(dataset, recipe, 2).at("student", step)
            shrunk = degradations.shrink(
                (high[:, 0].permute(1, 2, 0) * 255).round().byte().numpy(), scale
            )
            assert gap(shrunk, (low[:, 0].permute(1, 2, 0) * 255).round().byte().numpy()) <= 12
            second_half = Batches(dataset, recipe, 2, rank=1, processes=2).at("student", step)[0]
            assert torch.equal(second_half, low[1::2])
