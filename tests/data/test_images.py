import shutil

import av
import numpy as np
import pytest
import torch
from PIL import Image
from support import gap, noise, photo, psnr, shared

from pisr.data import degradations, folders
from pisr.data.dataset import DatasetBuilder
from pisr.data.resize import crop_to_multiple
from pisr.data.settings import CODECS, Data, Mix
from pisr.data.store import Pair, PairStore
from pisr.runtime import PisrError
from pisr.training.batches import Batches

CPU = torch.device("cpu")


def builder(folder, scale=2, channels=1, **data):
    return DatasetBuilder(folder / "cache", scale, channels, Data(**data), Mix(), seed=0)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_bicubic_shrink_is_matlabs_to_the_bit(scale):
    for path in folders.find_images(shared("data/benchmark/Set5")):
        low = degradations.shrink(crop_to_multiple(folders.read_image(path), scale), scale)
        published = path.parent.parent / f"LR_bicubic/X{scale}/{path.stem}x{scale}.png"
        assert gap(low, Image.open(published)) == 0


@pytest.mark.parametrize(
    "name", [*degradations.RESIZERS, "jpeg90", "jpeg60", "webp70", "h264", "hevc-26", "vp9-20"]
)
def test_each_degradation_keeps_the_image_in_place(name):
    for high in (photo(93, 123), photo(93, 123)[..., 1].copy()):
        box = high.reshape(31, 3, 41, 3, *high.shape[2:]).mean((1, 3))
        assert psnr(degradations.named(name)(high, 3), box) > 27


@pytest.mark.parametrize("name", ["jpeg0", "jpeg101", "h264-52", "gif"])
def test_an_unknown_degradation_is_refused(name):
    with pytest.raises(PisrError, match="choose from"):
        degradations.named(name)


@pytest.mark.parametrize("codec", CODECS)
def test_a_mix_applies_the_codec_and_level_that_it_names(codec):
    def score(level):
        only = {name: {"share": float(name == codec), "range": (level, level)} for name in CODECS}
        mix = Mix(**only, downscalers={"area": 1}, frames=4, twice_share=0.5)
        draws = [degradations.mixed(photo(), 2, mix, np.random.default_rng(n)) for n in range(4)]
        assert {used for _, used in draws} == {codec}
        return np.mean([psnr(low, degradations.shrink(photo(), 2, "area")) for low, _ in draws])

    light, heavy = (score(level) for level in ((50, 10) if codec in ("jpeg", "webp") else (15, 45)))
    assert 18 < heavy < light - 2 and light > 27


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.png").touch()
    return [root / f"{name}.png" for name in names]


def test_an_edsr_tree_is_split_as_its_folders_say(tmp_path):
    paths = tree(
        tmp_path,
        "DIV2K/DIV2K_train_HR/1",
        "DIV2K/DIV2K_valid_HR/2",
        "DIV2K/DIV2K_train_LR_bicubic/X2/1x2",
        "benchmark/Set5/HR/3",
        "benchmark/Set5/LR_bicubic/X2/3x2",
    )
    assert folders.split([tmp_path]) == ([paths[0]], [paths[1]])
    assert folders.halves(tmp_path) is None


@pytest.mark.parametrize("high", ["GT", "GTmod12", "original"])
@pytest.mark.parametrize("low", ["LR/X2", "LR_bicubic/X2", "LRbicx2"])
def test_shrunken_copies_are_never_taken_for_sharp_images(tmp_path, low, high):
    sharp, _ = tree(tmp_path, f"{high}/1", f"{low}/1")
    assert folders.split([tmp_path]) == ([sharp], [])


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("low", "high"),
        ("LR", "HR"),
        ("train/lq", "train/GT"),
        ("Low Res", "High Res"),
        ("input", "target"),
    ],
)
def test_a_folder_that_holds_both_halves_is_noticed(tmp_path, low, high):
    tree(tmp_path, f"{low}/1", f"{high}/1")
    assert folders.halves(tmp_path) == (tmp_path / low, tmp_path / high)
    assert folders.halves(tmp_path / high) is None


def test_albums_are_not_taken_for_halves_but_tagged_files_are(tmp_path):
    tree(tmp_path / "albums", "low tide/1", "high street/2", "small dogs/3", "big cats/4")
    tree(tmp_path / "tagged", "a_lr", "a_hr", "b_lr", "b_hr")
    assert folders.halves(tmp_path / "albums") is None
    assert folders.halves(tmp_path / "tagged") == (tmp_path / "tagged",) * 2


def test_unusable_files_are_listed_and_the_rest_used(pictures, tmp_path):
    folder = shutil.copytree(pictures, tmp_path / "data")
    (folder / "cut.png").write_bytes((folder / "coffee.png").read_bytes()[:999])
    Image.fromarray(noise(5, 90)).save(folder / "thin.png")
    Image.fromarray(noise(30, 30, 4)).save(folder / "small with alpha.webp")
    reader = builder(tmp_path)
    dataset = reader.from_sharp_images([folder], None)
    assert (dataset.count, len(dataset.validation), dataset.held_out) == (4, 3, True)
    assert ["cut.png" in reader.skipped[0], "thin.png" in reader.skipped[1]] == [True, True]
    assert dataset.source.patch(100, np.random.default_rng(0)).high.shape == (200, 200)


def test_a_lone_video_is_trained_on_and_its_opening_held_out(tmp_path):
    with av.open(tmp_path / "clip.mkv", "w") as output:
        stream = output.add_stream("ffv1", 25, width=64, height=48, pix_fmt="yuv444p")
        for level in range(0, 240, 4):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8), "rgb24")
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    reader = builder(tmp_path, video_frames=30, degradation="bicubic")
    dataset = reader.from_sharp_images([tmp_path / "clip.mkv"], None)
    trained = [dataset.source.images.rows(index).mean() for index in range(dataset.count)]
    assert dataset.held_out and dataset.count == 28 and max(trained) > 220
    assert max(pair.high.mean() for pair in dataset.validation) < min(trained)


@pytest.mark.parametrize("pool", [0, 6])
@pytest.mark.parametrize(("scale", "channels"), [(2, 1), (3, 3), (4, 1)])
def test_batches_are_aligned_pairs_that_depend_only_on_the_step(
    pictures, tmp_path, scale, channels, pool
):
    reader = builder(tmp_path, scale, channels, degradation="bicubic", pool=pool)
    source = reader.from_sharp_images([pictures], None).source
    whole, half = (Batches(source, 12, slots, 0, 0.3) for slots in (range(4), range(1, 4, 2)))
    run = list(whole.for_steps(1, range(120, 520), CPU))
    for step in (120, 130, 511, 519):
        low, high = (
            (x.flatten(0, 1).movedim(0, 2) * 255).round().byte().numpy() for x in run[step - 120]
        )
        assert gap(degradations.shrink(high, scale)[2:-2, 2:-2], low[2:-2, 2:-2]) <= 12
        ((second_half, _),) = half.for_steps(1, range(step, step + 1), CPU)
        assert torch.equal(second_half, run[step - 120][0][1::2])


def test_a_cache_is_kept_only_while_it_is_whole_and_for_the_same_key(tmp_path):
    store, pair = PairStore(tmp_path, "a"), Pair(noise(3, 4), noise(6, 8))
    store.append(pair)
    store.save()
    store.append(pair)  # a kill before the next save
    assert gap(PairStore(tmp_path, "a").high.rows(0), pair.high) == 0
    assert [len(PairStore(tmp_path, key)) for key in "ab"] == [1, 0]
    (tmp_path / "high.bin").write_bytes(bytes(96))
    assert len(PairStore(tmp_path, "a")) == 0
