"""Find the images and videos in users' folders, including EDSR and DIV2K trees, and read them."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from pisr.media.folders import files_below
from pisr.media.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from pisr.media.image.reader import read_rgb
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError

MIN_SIDE = 24
MAX_PIXELS = 250_000_000

# What people call the two halves of a set of pairs, in the names of folders and files.
LOW_WORDS = "lr|lq|low(?:[ _-]?res(?:olution)?)?|small|inputs?|degraded|blurry|noisy"
HIGH_WORDS = (
    "hr|hq|gt|hi(?:gh)?(?:[ _-]?res(?:olution)?)?|big|large|targets?|sharp|clean"
    "|truth|ground[ _-]?truth|originals?"
)
# In an EDSR or DIV2K tree the low halves are plain copies, which training makes for itself.
_EDSR_LOW = re.compile(r"lrbi|lr[_/](bicubic|unknown|x\d)|div2k", re.IGNORECASE)


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^ _.-])({pattern})(?![^ _.-])", re.IGNORECASE)


def has_folder(path: Path, root: Path, pattern: str) -> bool:
    """Whether a folder between `root` and `path` has the word `pattern` in its name."""
    word = re.compile(rf"(^|_)({pattern})(_|$)", re.IGNORECASE)
    return any(word.search(part) for part in path.relative_to(root).parts[:-1])


def all_images(root: Path, videos: bool = False) -> list[Path]:
    """Every image below `root`, and every video if asked. A single video is its own list."""
    if videos and root.is_file() and root.suffix.lower() in VIDEO_SUFFIXES:
        return [root]
    if not root.is_dir():
        raise PisrError(f"{root} is not a folder; give a folder of images")
    if not (paths := files_below(root, IMAGE_SUFFIXES | (VIDEO_SUFFIXES if videos else set()))):
        raise PisrError(f"{root} holds no images; give a folder of PNG, JPEG or WebP files")
    return paths


def find_images(root: Path, videos: bool = False) -> list[Path]:
    """As `all_images`, but beside a folder of sharp images, LR folders are passed over."""
    paths = all_images(root, videos)
    if any(has_folder(path, root, rf"{HIGH_WORDS}|gtmod\d+") for path in paths):
        return [path for path in paths if not has_folder(path, root, r"lr|lrbi\w*")] or paths
    return paths


def halves(root: Path) -> tuple[Path, Path] | None:
    """The low and high folders, if `root` plainly holds pairs and is no EDSR or DIV2K tree.

    Where the files' own names say which half they are, both folders are `root`.
    """
    paths = [path.relative_to(root) for path in all_images(root, videos=True)]
    low, high = _word(LOW_WORDS), _word(HIGH_WORDS)
    # Two halves' names differ only in those words, unlike "low tide" and "high street".
    folders = sorted({folder for path in paths for folder in path.parents})
    highs = {(f.parent, high.sub("", f.name)): f for f in folders if high.search(f.name)}
    for folder in (folder for folder in folders if low.search(folder.name)):
        rest = re.sub(r"[ _.-]x\d$", "", low.sub("", folder.name), flags=re.IGNORECASE)
        if other := highs.get((folder.parent, rest)):
            first = next(path for path in paths if folder in path.parents)
            if not _EDSR_LOW.search(first.parent.as_posix()):
                return root / folder, root / other
    tagged = [{w.sub("", p.stem) for p in paths if w.search(p.stem)} for w in (low, high)]
    return (root, root) if 4 * len(tagged[0] & tagged[1]) > len(paths) else None


def refuse_pairs(root: Path, command: str) -> None:
    """Stop `command` from taking the low halves of a set of pairs for sharp images."""
    if found := halves(root):
        raise PisrError(
            f"{root} holds both halves of a set of pairs; to use them, run: "
            + shlex.join([command, "--pairs", *map(str, found)])
            + f", or else give only the sharp images{f', as {found[1]}' * (found[1] != root)}"
        )


def split(roots: Sequence[Path], videos: bool = False) -> tuple[list[Path], list[Path]]:
    """Files to train on, and those in validation folders. Benchmark folders are left out."""
    training: list[Path] = []
    validation: list[Path] = []
    for root in roots:
        for path in find_images(root, videos):
            if not has_folder(path, root, "benchmark"):
                held_out = has_folder(path, root, "val|valid|validation")
                (validation if held_out else training).append(path)
    return training, validation


def read_image(path: Path) -> Pixels:
    """8-bit RGB, or one plane if the file is grey."""
    image = read_rgb(path, MAX_PIXELS)
    if min(image.shape[:2]) < MIN_SIDE:
        raise PisrError(f"{path} is under {MIN_SIDE} pixels on a side; use a larger image")
    return image
