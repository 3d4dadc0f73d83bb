"""Find the pictures in users' folders, including EDSR and DIV2K trees, and read them."""

import re
from collections.abc import Sequence
from pathlib import Path

from pisr.media.formats import IMAGE_SUFFIXES, files_below
from pisr.media.image_reader import read_rgb
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError

MIN_SIDE = 24
MAX_PIXELS = 250_000_000


def has_folder(path: Path, root: Path, pattern: str) -> bool:
    """Whether a folder between `root` and `path` has the word `pattern` in its name."""
    word = re.compile(rf"(^|_)({pattern})(_|$)", re.IGNORECASE)
    return any(word.search(part) for part in path.relative_to(root).parts[:-1])


def find_pictures(root: Path) -> list[Path]:
    """Every picture below `root`. Where there are HR folders, LR folders are passed over."""
    if not root.is_dir():
        raise PisrError(f"{root} is not a folder; give a folder of pictures")
    paths = files_below(root, IMAGE_SUFFIXES)
    if any(has_folder(path, root, "HR") for path in paths):
        paths = [path for path in paths if not has_folder(path, root, "LR|LRBI")]
    if not paths:
        raise PisrError(f"{root} holds no pictures; give a folder of PNG, JPEG or WebP files")
    return paths


def split(roots: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Pictures to train on, and those in validation folders. Benchmark folders are left out."""
    training: list[Path] = []
    validation: list[Path] = []
    for root in roots:
        for path in find_pictures(root):
            if not has_folder(path, root, "benchmark"):
                held_out = has_folder(path, root, "val|valid|validation")
                (validation if held_out else training).append(path)
    return training, validation


def read_picture(path: Path) -> Pixels:
    """8-bit RGB, or one plane if the file is grey."""
    picture = read_rgb(path, MAX_PIXELS)
    if min(picture.shape[:2]) < MIN_SIDE:
        raise PisrError(f"{path} is under {MIN_SIDE} pixels on a side; use a larger picture")
    return picture
