"""Users' own pairs: match the files of two folders by name, find the scale, and check each pair."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from pisr.data import folders
from pisr.data.pixels import is_flat
from pisr.data.reading import read_each
from pisr.data.store import Pair
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress, no_progress

SCALES = (2, 3, 4)
_SCALE_VOTES = 9
# In low-resolution pixels. Point sampling is 0.375 off centre at x4; a slip of one
# high-resolution pixel at x2 is 0.5.
_MAX_SHIFT = 0.42
_COMPARED_SIDE = 256
_SCALE_SUFFIX = re.compile(r"[ _.@-]?(?:x([2-8])(?:[a-z]\d?)?|(?<=[ _.@-])([2-8])x)$")
_LOW_TAG, _HIGH_TAG = (
    re.compile(rf"[ _.-](?:{words})$|^(?:{words})[ _.-]")
    for words in (folders.LOW_WORDS, folders.HIGH_WORDS)
)


@dataclass(frozen=True)
class PairFiles:
    paths: list[tuple[Path, Path]]  # (low, high)
    scale: int
    unmatched: list[str]  # a reason for each file that has no partner

    def read(
        self,
        skipped: list[str],
        progress: Progress = no_progress,
        paths: Sequence[tuple[Path, Path]] | None = None,
    ) -> Iterator[Pair]:
        """Each sound pair, grey or RGB, with `high` cropped to `scale` times `low`."""
        chosen = self.paths if paths is None else paths
        return read_each(lambda pair: _read(*pair, self.scale), chosen, skipped, progress)


def _names(path: Path, tag: re.Pattern[str]) -> list[str]:
    """What a file may be called in the other half, the most exact first."""
    name = unicodedata.normalize("NFC", path.stem).casefold()
    untagged = tag.sub("", name)
    return [name, untagged, tag.sub("", _SCALE_SUFFIX.sub("", untagged))]


def _subfolder(path: Path, root: Path) -> list[str]:
    parts = (part.casefold() for part in path.relative_to(root).parts[:-1])
    return [part for part in parts if not re.fullmatch(r"x\d", part)]


def _match(low_root: Path, high_root: Path) -> tuple[list[tuple[Path, Path]], list[str]]:
    lows, highs = folders.all_images(low_root), folders.all_images(high_root)
    if low_root.resolve() == high_root.resolve():
        is_low = {path: len(set(_names(path, _LOW_TAG))) > 1 for path in lows}
        lows, highs = ([path for path in lows if is_low[path] == half] for half in (True, False))
        high_root = low_root
    else:  # one folder may lie inside the other
        inner_is_low = high_root.resolve() in low_root.resolve().parents
        inner = {path.resolve() for path in (lows if inner_is_low else highs)}
        outer = highs if inner_is_low else lows
        outer[:] = [path for path in outer if path.resolve() not in inner]
    by_name: list[dict[str, list[Path]]] = [defaultdict(list) for _ in range(3)]
    for path in highs:
        for index, name in zip(by_name, _names(path, _HIGH_TAG), strict=True):
            index[name].append(path)

    pairs, unmatched = [], []
    for low in lows:
        names = _names(low, _LOW_TAG)
        found = next((index[name] for index in by_name for name in names if name in index), [])
        if len(found) > 1:
            place = _subfolder(low, low_root)
            found = [path for path in found if _subfolder(path, high_root) == place] or found
        if len(found) == 1:
            pairs.append((low, found[0]))
        elif found:
            unmatched.append(f"{low} matches both {found[0]} and {found[1]}; rename one")
        else:
            unmatched.append(f"{low} has no partner in {high_root}")
    used = {high for _, high in pairs}
    unmatched += [f"{path} has no partner in {low_root}" for path in highs if path not in used]
    return pairs, unmatched


def _stated_scale(path: Path) -> int | None:
    """The scale in a name such as 0001x2.png or X2/0001.png."""
    for name in (path.stem, path.parent.name):
        if match := _SCALE_SUFFIX.search(name.casefold()):
            return int(match[1] or match[2])
    return None


def find_pairs(low: Path, high: Path, scale: int | None = None) -> PairFiles:
    """Match the files below two folders. `scale` chooses where `low` holds several scales."""
    paths, unmatched = _match(low, high)
    if not paths:
        raise PisrError(
            f"no image in {low} has a partner in {high}; give the two halves of a pair one name, "
            "such as 0001.jpg or 0001x2.png, and 0001.png"
        )
    stated = {_stated_scale(path) for path, _ in paths}
    if len(stated) > 1 and len({partner for _, partner in paths}) < len(paths):
        if scale is None or scale not in stated:
            raise PisrError(f"{low} holds several scales; give the folder of one, or --scale")
        paths = [pair for pair in paths if _stated_scale(pair[0]) == scale]

    def ratio(pair: tuple[Path, Path]) -> float:
        return round(len(folders.read_image(pair[1])) / len(folders.read_image(pair[0])), 1)

    failures: list[str] = []
    spread = paths[:: len(paths) // _SCALE_VOTES + 1]
    if not (votes := Counter(islice(read_each(ratio, spread, failures), _SCALE_VOTES))):
        raise PisrError(f"{low} and {high} hold no pair that can be read: {failures[0]}")
    found = votes.most_common(1)[0][0]
    if found not in SCALES:
        way_out = "give the low-resolution folder first" if found < 1 else "use 2, 3 or 4 times"
        raise PisrError(f"images in {high} are {found:g} times the size of {low}'s; {way_out}")
    if scale not in (None, found):
        raise PisrError(f"the pairs in {low} and {high} are x{found:g}, not x{scale}")
    return PairFiles(paths, int(found), unmatched)


def _read(low_path: Path, high_path: Path, scale: int) -> Pair:
    low, high = folders.read_image(low_path), folders.read_image(high_path)
    sides = list(zip(low.shape[:2], high.shape[:2], strict=True))
    if any(abs(big - small * scale) >= scale for small, big in sides):
        raise PisrError(
            f"{low_path} has the wrong size: {low.shape[1]}x{len(low)} is not 1/{scale} of "
            f"{high_path}, which is {high.shape[1]}x{len(high)}"
        )
    height, width = (min(small, big // scale) for small, big in sides)
    pair = Pair(low[:height, :width], high[: height * scale, : width * scale])
    shift = _shift(luma(np.ascontiguousarray(pair.low)), luma(np.ascontiguousarray(pair.high)))
    if shift is None:
        raise PisrError(f"{low_path} does not show the same scene as {high_path}")
    if max(map(abs, shift)) > _MAX_SHIFT:
        raise PisrError(
            f"{low_path} is shifted against {high_path}, by {shift[0]:.1f} of its pixels across "
            f"and {shift[1]:.1f} down"
        )
    return pair


def _shift(low: Pixels, high: Pixels) -> tuple[float, float] | None:
    """How far the middle of `low` lies from that of `high`, or None if the two are unlike."""
    shrunk = cv2.resize(high, low.shape[::-1], interpolation=cv2.INTER_AREA)
    top, left = (max(side - _COMPARED_SIDE, 0) // 2 for side in low.shape)
    middle = np.s_[top : top + _COMPARED_SIDE, left : left + _COMPARED_SIDE]
    expected, given = (
        cv2.GaussianBlur(p[middle].astype(np.float32), (0, 0), 1) for p in (shrunk, low)
    )
    if is_flat(np.asarray(shrunk[middle])) or expected.std() < 3:
        return 0, 0
    best, shift = 0.5, None  # a correlation under this is no match
    # Phase correlation finds a shift of many pixels, and ECC refines it.
    for x, y in ((0.0, 0.0), cv2.phaseCorrelate(expected.copy(), given.copy())[0]):
        start = np.array([[1, 0, x], [0, 1, y]], np.float32)
        try:
            correlation, warp = cv2.findTransformECC(expected, given, start, cv2.MOTION_TRANSLATION)
        except cv2.error:  # no convergence
            continue
        if correlation > best + 0.01:
            best, shift = correlation, (float(warp[0, 2]), float(warp[1, 2]))
    return shift
