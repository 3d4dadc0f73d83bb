"""From the names on a command line to pairs of input and output files."""

import glob
import os
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pisr.media import formats
from pisr.runtime.errors import PisrError


class Pair(NamedTuple):
    source: Path
    target: Path


def _expand(names: Sequence[str]) -> Iterator[Path]:
    """Windows shells, and quotes, leave patterns to the program. A name with no match stays."""
    for name in names:
        matches = [] if os.path.lexists(name) else glob.glob(name, recursive=True)  # noqa: PTH207
        yield from map(Path, sorted(matches) or [name])


def _suffix(source: Path, wanted: str | None) -> str:
    own = source.suffix.lower()
    if wanted and (wanted in formats.VIDEO_WRITABLE) == formats.is_video(source):
        return wanted
    if own in formats.WRITABLE or own in formats.VIDEO_WRITABLE:
        return source.suffix
    return (formats.IMAGE_STAND_INS | formats.VIDEO_STAND_INS).get(own, ".png")


def _identity(path: Path) -> str:
    """Equal for two paths that any common file system would take for one."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def plan(names: Sequence[str], output: str | None, tag: str, suffix: str | None) -> list[Pair]:
    """No two pairs share a target. `tag` marks outputs that lie beside their inputs."""
    paths = list(_expand(names))
    folder = None if output is None else Path(output)
    if folder is not None and not folder.is_dir() and not str(output).endswith(("/", os.sep)):
        single = len(paths) == 1 and not paths[0].is_dir()
        if single and folder.suffix:
            return [Pair(paths[0], folder)]
        if (
            folder.exists()
            or folder.suffix.lower() in formats.IMAGE_SUFFIXES | formats.VIDEO_SUFFIXES
        ):
            raise PisrError(f"{folder} is one file, for several inputs; give -o a folder")

    places: dict[Path, Path] = {}  # each input, and the folder for its output
    for path in paths:
        if not path.is_dir():
            places.setdefault(path, folder or path.parent)
            continue
        root = folder or Path(f"{path.resolve()}{tag}")
        found = formats.files_below(path, formats.IMAGE_SUFFIXES | formats.VIDEO_SUFFIXES)
        if path.resolve() in root.resolve().parents:  # what an earlier run wrote is not input
            found = [file for file in found if root.resolve() not in file.resolve().parents]
        if not found:
            raise PisrError(f"{path} holds no images or videos; check the folder's name")
        for file in found:
            places.setdefault(file, root / file.parent.relative_to(path))

    pairs, taken = [], set()
    for source, place in places.items():
        stem = source.stem + tag * (_identity(place) == _identity(source.parent))
        stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        targets = (place / (free + _suffix(source, suffix)) for free in stems)
        target = next(target for target in targets if _identity(target) not in taken)
        taken.add(_identity(target))
        pairs.append(Pair(source, target))
    return pairs


def file_ids(pairs: Sequence[Pair]) -> set[tuple[int, int]]:
    """The inputs as the file system knows them, under whatever name or link."""
    found = (pair.source.stat() for pair in pairs if os.path.exists(pair.source))  # noqa: PTH110
    return {(stat.st_dev, stat.st_ino) for stat in found}


def check_pair(pair: Pair, inputs: set[tuple[int, int]], force: bool) -> None:
    source, target = pair
    if not source.is_file():
        raise PisrError(f"{source}: no such file; check the name")
    allowed = sorted(formats.VIDEO_SUFFIXES if formats.is_video(source) else formats.WRITABLE)
    if target.suffix.lower() not in allowed:
        raise PisrError(
            f"{source} cannot be written as {target}; end the name in {', '.join(allowed)}"
        )
    if target.exists():
        if (target.stat().st_dev, target.stat().st_ino) in inputs:
            raise PisrError(f"{target} is an input, and is never overwritten; give another -o")
        if not force:
            raise PisrError(f"{target} exists; add --force to replace it")
