import cv2
import numpy as np
import pytest
from PIL import Image
from support import photo

from pisr.data import degradations
from pisr.data.pairs import find_pairs
from pisr.runtime import PisrError

HIGH = photo(120, 144)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("l/0001x3.png", "h/0001.png"),
        ("l/X3/0001x3m.JPG", "h/0001.bmp"),
        ("l/IMG_7.webp", "h/img_7.PNG"),
        ("l/cat_LR.png", "h/cat_HR.png"),
        ("l/cat.png", "h/cat@3x.png"),
        ("l/box2.png", "h/box2.png"),
        ("l/café.png", "h/cafe\u0301.png"),
        ("l/a_lr.png", "l/a_hr.png"),
        ("h/small/a.png", "h/a.png"),
    ],
)
def test_files_are_matched_by_name_and_the_scale_is_found(tmp_path, low, high):
    save(tmp_path / low, degradations.shrink(HIGH, 3))
    save(tmp_path / high, np.pad(HIGH, ((0, 2), (0, 1), (0, 0)), "edge"))
    roots = ((tmp_path / low).parent, (tmp_path / high).parent)
    found, skipped = find_pairs(*roots), []
    assert (found.paths, found.scale, found.unmatched) == (
        [(tmp_path / low, tmp_path / high)],
        3,
        [],
    )
    assert [pair.high.shape for pair in found.read(skipped)] == [HIGH.shape] and not skipped


def test_clips_with_the_same_frame_names_are_matched_by_folder(tmp_path):
    for clip in "ab":
        save(tmp_path / f"low/{clip}/0.png", degradations.shrink(HIGH, 2))
        save(tmp_path / f"high/{clip}/0.png", HIGH)
    paths = find_pairs(tmp_path / "low", tmp_path / "high").paths
    assert [(low.parent.name, high.parent.name) for low, high in paths] == [("a", "a"), ("b", "b")]


def test_only_faulty_pairs_are_listed(tmp_path):
    sound = {
        "blurred": degradations.shrink(cv2.GaussianBlur(HIGH, (0, 0), 2.5), 2, "area"),
        "compressed": degradations.named("jpeg10")(HIGH, 2),
        "darker": degradations.shrink(HIGH, 2) // 2,
        "grey": degradations.shrink(HIGH[..., 1].copy(), 2),
        "point-sampled": HIGH[::2, ::2],
    }
    faulty = {
        "far": ("shifted", degradations.shrink(np.roll(HIGH, 14, 0), 2)),
        "near": ("shifted", degradations.shrink(np.roll(HIGH, 1, 1), 2)),
        "other": ("same scene|shifted", degradations.shrink(HIGH, 2)[::-1]),
        "size": ("wrong size", degradations.shrink(HIGH, 3)),
    }
    for name, low in (sound | {name: low for name, (_, low) in faulty.items()}).items():
        save(tmp_path / f"low/{name}.png", low)
        save(tmp_path / f"high/{name}.png", HIGH)
    save(tmp_path / "low/lonely.png", HIGH)
    save(tmp_path / "high/spare.png", HIGH)
    found, skipped = find_pairs(tmp_path / "low", tmp_path / "high"), []
    assert len(list(found.read(skipped))) == len(sound)
    for reason, (name, (words, _)) in zip(skipped, faulty.items(), strict=True):
        assert f"{name}.png" in reason and any(word in reason for word in words.split("|"))
    assert ["lonely" in found.unmatched[0], "spare" in found.unmatched[1]] == [True, True]


def test_sets_that_cannot_be_used_are_explained(tmp_path):
    save(tmp_path / "high/1.png", HIGH)
    save(tmp_path / "strange/2.png", HIGH)
    for scale in (2, 4):
        save(tmp_path / f"low/X{scale}/1x{scale}.png", degradations.shrink(HIGH, scale))
    assert find_pairs(tmp_path / "low", tmp_path / "high", 4).scale == 4
    for low, high, scale, words in [
        ("low", "high", None, "several scales"),
        ("low/X2", "high", 3, "x2, not x3"),
        ("high", "low/X2", None, "low-resolution folder first"),
        ("strange", "high", None, "no image .* has a partner"),
        ("missing", "high", None, "not a folder"),
    ]:
        with pytest.raises(PisrError, match=words):
            find_pairs(tmp_path / low, tmp_path / high, scale)
