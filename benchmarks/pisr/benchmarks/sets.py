"""From the folders, clips and pairs that were asked for to the sets that are scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.images import DegradedImages, GivenPairs
from pisr.benchmarks.results import Score
from pisr.benchmarks.settings import Settings
from pisr.data import folders
from pisr.data.pairs import PairFiles, find_pairs
from pisr.media.formats import is_video
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.progress import Progress, Update

Notify = Callable[[str], None]


class Scorer(Protocol):
    def add(self, low: Any, high: Pixels) -> Pixels: ...
    def total(self) -> Score: ...


class TestSet(Protocol):
    """Images or a clip, with one degradation."""

    @property
    def name(self) -> str: ...
    @property
    def degradation(self) -> str: ...
    @property
    def scorer(self) -> Callable[[Candidate], Scorer]: ...
    def __len__(self) -> int: ...
    def pairs(self, scale: int) -> Iterator[tuple[Any, Pixels]]: ...


def is_clip(path: Path) -> bool:
    return is_video(path) and not path.is_dir()


def _names(roots: Sequence[Path]) -> list[str]:
    """Short names, where they differ: Set5/HR is Set5."""
    resolved = [root.resolve() for root in roots]
    names = [(root.parent if root.name == "HR" else root).name for root in resolved]
    return [n if names.count(n) == 1 else str(r) for n, r in zip(names, roots, strict=True)]


def _usable_pairs(
    low: Path, high: Path, scale: int, progress: Progress, notify: Notify
) -> PairFiles:
    files, usable = find_pairs(low, high, scale), []
    unusable = list(files.unmatched)
    for done, paths in enumerate(files.paths, 1):
        usable += [paths for _ in files.read(unusable, paths=[paths])]
        progress(Update("checking pairs", done, len(files.paths)))
    for reason in unusable:
        notify(f"skipped: {reason}")
    if not usable:
        raise PisrError(f"no pair in {low} and {high} can be scored; mend those listed")
    return replace(files, paths=usable)


def load_sets(
    settings: Settings, scales: Sequence[int], progress: Progress, notify: Notify
) -> list[TestSet]:
    """Each source with each degradation. With several, a set's name ends in its own."""
    degradations = settings.degradations or ["bicubic"]

    def each_degradation(name: str) -> list[tuple[str, str]]:
        return [
            (f"{name} {each}" if len(degradations) > 1 else name, each) for each in degradations
        ]

    def degraded(name: str, paths: Sequence[Path]) -> list[TestSet]:
        return [DegradedImages(*d, paths, settings.protocol) for d in each_degradation(name)]

    def given(name: str, low: Path, high: Path) -> list[TestSet]:
        files = {scale: _usable_pairs(low, high, scale, progress, notify) for scale in scales}
        return [GivenPairs(name, files, settings.protocol)]

    def from_folder(name: str, root: Path) -> list[TestSet]:
        paths = folders.find_images(root)
        if (halves := folders.halves(root)) is not None:
            if not settings.degradations:
                return given(name, *halves)
            notify(f"{root}: its own small images are not scored, since --degradation is given")
            return degraded(name, sorted({high for _, high in find_pairs(*halves).paths}))
        if len(paths) < len(folders.all_images(root)):
            notify(
                f"{root}: its LR folders are not scored, but copies made from its HR images; "
                "to score an LR folder, give --pairs LOW HIGH"
            )
        return degraded(name, paths)

    def from_clip(name: str, path: Path) -> list[TestSet]:
        if settings.device == "arm":
            raise PisrError(f"{path} is a clip, which is too slow to emulate; use --device cpu")
        with needs_extra("video", "scoring a clip"):
            from pisr.benchmarks.clips import Clip

        return [Clip(*each, path, settings.frames) for each in each_degradation(name)]

    names = _names([*settings.data, *(settings.pairs or ())[:1]])
    sets = [
        each
        for name, root in zip(names, settings.data, strict=False)
        for each in (from_clip if is_clip(root) else from_folder)(name, root)
    ]
    if settings.pairs:
        sets += given(names[-1], *settings.pairs)
    return sets or degraded("chart", [])
