"""What a run is given to learn from: sharp images, pairs, or images and an outside teacher."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pisr.data import folders
from pisr.data.dataset import Dataset, DatasetBuilder
from pisr.data.pairs import PairFiles, find_pairs
from pisr.data.teacher import OutsideTeacher
from pisr.runtime.errors import PisrError

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Inputs:
    roots: list[Path]
    pairs: PairFiles | None
    teacher: OutsideTeacher | None
    valid: Path | None

    @property
    def scale(self) -> int | None:
        """The scale of the pairs or the teacher. Sharp images suit any."""
        return found.scale if (found := self.pairs or self.teacher) else None

    def refuse_folders_of_pairs(self) -> None:
        for root in filter(Path.is_dir, self.roots):
            folders.refuse_pairs(root, "pisr-train")

    def dataset(self, builder: DatasetBuilder) -> Dataset:
        if self.pairs:
            return builder.from_pairs(self.pairs, self.valid)
        if self.teacher and not builder.data.pool:
            return builder.from_teacher(self.roots, self.valid, self.teacher)
        return builder.from_sharp_images(self.roots, self.valid, self.teacher)


def open_inputs(
    data: Location | Sequence[Location],
    pairs: tuple[Location, Location] | None,
    teacher: Location | None,
    valid: Location | None,
    scale: int | None,
    threads: int,
) -> Inputs:
    """Match the pairs or load the teacher, which must agree with any `scale` that is asked for."""
    roots = [Path(data)] if isinstance(data, str | os.PathLike) else list(map(Path, data))
    if bool(roots) == bool(pairs) or (pairs and teacher):
        raise PisrError("give either --data, with or without --teacher, or else --pairs")
    for root in roots:
        folders.all_images(root, videos=True)  # refuses a missing or empty folder at once
    files = find_pairs(Path(pairs[0]), Path(pairs[1]), scale) if pairs else None
    model = OutsideTeacher(Path(teacher), threads) if teacher else None
    if model and scale not in (None, model.scale):
        raise PisrError(f"{teacher} is x{model.scale}, not x{scale}; leave out the scale")
    return Inputs(roots, files, model, Path(valid) if valid else None)
