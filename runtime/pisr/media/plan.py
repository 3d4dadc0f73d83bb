"""From the names on a command line to inputs, and the names of their outputs."""

import glob
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pisr.media import formats
from pisr.media.folders import files_below
from pisr.media.source import STANDARD_STREAM
from pisr.runtime.atomic import is_pipe
from pisr.runtime.errors import PisrError

_SUFFIXES = formats.IMAGE_SUFFIXES | formats.VIDEO_SUFFIXES
_TAGGED = re.compile(r"(.*)_(?:x[\d.]+|\d+x\d*)(?:_compare)?(?:-\d+)?")  # an output's stem


class Place(NamedTuple):
    """Where an output goes. Unless the user named it, it lacks its ending."""

    path: Path
    named: bool


def _expand(names: Sequence[str]) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether it was named. Windows shells, and quotes, leave patterns to us."""
    for name in names:
        matches = [] if os.path.lexists(name) else glob.glob(name, recursive=True)  # noqa: PTH207
        yield from [(Path(match), False) for match in sorted(matches)] or [(Path(name), True)]


def _folded(name: str) -> str:
    """Equal for two names that any common file system would take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _file_id(path: Path) -> tuple[int, int] | None:
    """The file as the system knows it, under whatever name or link."""
    try:
        return (stat := path.stat()).st_dev, stat.st_ino
    except OSError:
        return None


class Plan:
    """`tag` marks the outputs that lie beside their inputs."""

    def __init__(self, names: Sequence[str], output: str | None, tag: str, patterns: bool) -> None:
        self.places: dict[Path, Place] = {}  # by input
        self.passed_over: list[Path] = []  # the outputs of an earlier run
        self.unreadable: list[OSError] = []
        self._tag, self._real = tag, cache(lambda folder: Path(os.path.realpath(folder)))
        self._taken: set[tuple[str, str]] = set()
        self._numbers = Counter[tuple[str, str]]()

        paths = dict(_expand(names)) if patterns else {Path(name): True for name in names}
        if output is None and STANDARD_STREAM in paths:
            output = "-"
        if output is not None and self._is_one_file(output, list(paths)):
            self.places[next(iter(paths))] = Place(Path(output), named=True)
        else:
            self._place_all(paths, None if output is None else Path(output))
        self._input_ids = {_file_id(path) for path in self.places} - {None}

    @staticmethod
    def _is_one_file(output: str, paths: list[Path]) -> bool:
        target = Path(output)
        if output != "-" and (target.is_dir() or output.endswith(("/", os.sep))):
            return False
        piped = output == "-" or is_pipe(target)
        if len(paths) == 1 and not paths[0].is_dir() and (piped or target.suffix):
            return True
        if piped or target.exists() or target.suffix.lower() in _SUFFIXES:
            raise PisrError(f"{target} is one file, for several inputs; give -o a folder")
        if target.is_symlink():
            raise PisrError(f"{target} is a link that leads nowhere; give -o a folder")
        return False

    def _place_all(self, paths: dict[Path, bool], output: Path | None) -> None:
        folders = [path for path in paths if os.path.isdir(path) and path != STANDARD_STREAM]  # noqa: PTH112
        if output is None:
            earlier = self._earlier_outputs({folder: folder.name for folder in folders})
            self.passed_over += earlier
            paths = {path: named for path, named in paths.items() if path not in earlier}
        homes: dict[Path, Path] = {}  # each input, and the folder for its output
        for path in paths:
            if path not in folders:
                homes.setdefault(path, output or path.parent)
                continue
            root, errors = output or Path(f"{self._real(path)}{self._tag}"), len(self.unreadable)
            found = files_below(path, _SUFFIXES, self.unreadable.append)
            if self._real(root) != self._real(path) and not self._is_inside(path, root):
                found = [file for file in found if not self._is_inside(file.parent, root)]
            if not found and len(self.unreadable) == errors:
                raise PisrError(f"{path} holds no images or videos; check the folder's name")
            for file in found:
                homes.setdefault(file, root / file.parent.relative_to(path))

        beside = {
            f: f.stem for f, home in homes.items() if self._real(home) == self._real(f.parent)
        }
        arriving = {(self._real(home), f.stem) for f, home in homes.items() if f not in beside}
        earlier = self._earlier_outputs(beside) | {
            file
            for file in beside
            if not paths.get(file) and (self._real(file.parent), file.stem) in arriving
        }
        for file, home in homes.items():
            if file in earlier:
                self.passed_over.append(file)
            else:
                stem = (
                    "stdin" if file == STANDARD_STREAM else file.stem + self._tag * (file in beside)
                )
                self.places[file] = Place(home / stem, named=False)

    def _is_inside(self, folder: Path, other: Path) -> bool:
        return self._real(folder).is_relative_to(self._real(other))

    def _earlier_outputs(self, stems: dict[Path, str]) -> set[Path]:
        """Those that are named as the output of another."""
        known = {(path.parent, stem) for path, stem in stems.items()}
        matches = {path: _TAGGED.fullmatch(stem) for path, stem in stems.items()}
        return {
            path for path, match in matches.items() if match and (path.parent, match[1]) in known
        }

    def target(self, place: Place, suffix: str) -> Path:
        """No two calls give the same file."""
        if place.named:
            return place.path
        folder, stem = _folded(str(self._real(place.path.parent))), place.path.name
        key = folder, _folded(stem + suffix)
        while True:
            self._numbers[key] += 1
            name = stem + (f"-{self._numbers[key]}" if self._numbers[key] > 1 else "") + suffix
            if (folder, _folded(name)) not in self._taken:
                self._taken.add((folder, _folded(name)))
                return place.path.with_name(name)

    def check_target(self, target: Path, force: bool) -> None:
        if target == STANDARD_STREAM or is_pipe(target) or not os.path.lexists(target):
            return
        if _file_id(target) in self._input_ids:
            raise PisrError(f"{target} is an input, and is never overwritten; give another -o")
        if target.is_dir():
            raise PisrError(f"{target} is a folder; give another -o")
        if not force:
            raise PisrError(f"{target} exists; add --force to replace it")
