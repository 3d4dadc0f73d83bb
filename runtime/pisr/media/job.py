"""One input and its output: what images and video share."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pisr.media.check import Size
from pisr.media.models import Models
from pisr.media.options import Options
from pisr.media.source import STANDARD_STREAM, Source
from pisr.runtime.atomic import atomic_path, is_pipe, scratch_path
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress


@dataclass(frozen=True, kw_only=True)
class Result:
    """What upscale_file wrote."""

    path: Path
    model: str  # the bundled name or the file that ran
    size: Size
    frames: int  # or pages
    notes: tuple[str, ...]  # what is left out, and each lossy step


@dataclass(frozen=True, kw_only=True)
class Job:
    source: Source
    target: Path  # already claimed, and free to be replaced
    suffix: str  # the output's format, in lower case, with its dot
    options: Options
    models: Models
    progress: Progress

    @property
    def to_pipe(self) -> bool:
        return self.target == STANDARD_STREAM or is_pipe(self.target)

    def output_size(
        self, size: Size, *, frames: int = 1, pixel_aspect: float = 1, multiple: int = 1
    ) -> Size:
        """The size to give an input of `size`, which is upright. One over the limit is refused.

        A box is fitted by the displayed shape, so the pixel aspect stays. `frames` counts those
        that are in memory together. Sides are rounded to a `multiple`, unless the scale is whole.
        """
        box = self.options.size or (None, None)
        shown = size[0] * pixel_aspect, size[1]
        fits = [limit / side for limit, side in zip(box, shown, strict=True) if limit]
        ratio = min(fits) if fits else self.options.scale or self.models.default_scale
        step = 1 if ratio == int(ratio) else multiple
        width, height = (
            max(step, min(int(side * ratio / step + 0.5), (limit or sys.maxsize) // step) * step)
            for side, limit in zip(
                size, (box[0] if pixel_aspect >= 1 else None, box[1]), strict=True
            )
        )
        megapixels = width * height * frames * (1 + self.options.compare) / 1e6
        if megapixels > self.options.max_megapixels:
            raise PisrError(
                f"{self.source} would become {megapixels:.0f} megapixels, over the limit of "
                f"{self.options.max_megapixels}; raise it with --max-megapixels"
            )
        return width, height

    @contextmanager
    def open_pipe(self) -> Iterator[BinaryIO]:
        """The target, if it is a pipe, for output that is sent as it is made."""
        standard = self.target == STANDARD_STREAM
        with open(
            sys.stdout.fileno() if standard else self.target, "wb", closefd=not standard
        ) as pipe:
            yield pipe

    @contextmanager
    def output(self) -> Iterator[Path]:
        """A file to write and check, which becomes the target if the block succeeds."""
        if not self.to_pipe:
            with atomic_path(self.target) as partial:
                yield partial
            return
        with scratch_path(self.suffix) as partial:
            yield partial
            with partial.open("rb") as file, self.open_pipe() as pipe:
                shutil.copyfileobj(file, pipe)
