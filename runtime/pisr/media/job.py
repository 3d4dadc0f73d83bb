"""One input and its output: what images and video share."""

import math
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
from pisr.runtime.progress import Progress


def output_size(
    size: Size, options: Options, default_scale: int, pixel_aspect: float = 1, multiple: int = 1
) -> Size:
    """The size to give an upright input.

    A box is fitted by the displayed shape, so the pixel aspect stays. Sides are rounded to a
    `multiple`, unless the scale is whole.
    """
    box = options.size or (None, None)
    limits = box[0] and box[0] / pixel_aspect, box[1]
    fits = [limit / side for limit, side in zip(limits, size, strict=True) if limit]
    ratio = min(fits) if fits else options.scale or default_scale
    step = 1 if ratio == int(ratio) else multiple
    width, height = (
        step * max(1, int(min(side * ratio + step / 2, (limit or math.inf) + 0.5) / step))
        for side, limit in zip(size, limits, strict=True)
    )
    return width, height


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

    def output_size(self, size: Size, *, pixel_aspect: float = 1, multiple: int = 1) -> Size:
        """As the function of that name, refusing a size over the limit."""
        scale = self.models.default_scale
        width, height = output_size(size, self.options, scale, pixel_aspect, multiple)
        self.options.check_megapixels(self.source, width * height)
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
