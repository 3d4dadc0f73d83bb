"""Upscale files: one, with upscale_file, or all of a plan."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pisr.media import formats
from pisr.media.job import Job, Result, output_size
from pisr.media.models import Models
from pisr.media.options import Options
from pisr.media.plan import Plan
from pisr.media.source import STANDARD_STREAM, Source
from pisr.runtime.atomic import claim, is_pipe
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.pool import default_threads
from pisr.runtime.progress import Progress, no_progress

_SMALL_MEGAPIXELS = 16  # of output; smaller images go side by side


class _Task(NamedTuple):
    run: Callable[[Progress], Result]
    is_small: bool


class Batch:
    def __init__(
        self, names: list[str], output: str | None, options: Options, patterns: bool = False
    ) -> None:
        self._options, self._models = options, Models(options)
        self.plan = Plan(names, output, self._tag(), patterns)

    def _tag(self) -> str:
        options = self._options
        if options.size:
            name = "x".join(str(side or "") for side in options.size)
        else:
            name = f"x{float(options.scale or self._models.default_scale):g}"
        return f"_{name}" + "_compare" * options.compare

    def _named_suffix(self, source: Source, is_image: bool) -> str | None:
        """The format that the user asks for, if any."""
        place, wanted = self.plan.places[source.path], self._options.format
        allowed = list(formats.WRITABLE if is_image else formats.VIDEO_WRITABLE)
        piped = place.path == STANDARD_STREAM or is_pipe(place.path)
        if place.named and (place.path.suffix or not piped):
            suffix = place.path.suffix.lower()
            if suffix not in (allowed if is_image else formats.VIDEO_SUFFIXES):
                raise PisrError(
                    f"{source} cannot be written as {place.path}; "
                    f"end the name in {', '.join(allowed)}"
                )
            return suffix
        if wanted and f".{wanted}" not in allowed and len(self.plan.places) == 1:
            raise PisrError(f"{source} cannot be written as {wanted}; use {', '.join(allowed)}")
        return f".{wanted}" if f".{wanted}" in allowed else None

    def _task(self, path: Path) -> _Task:
        """Read an input's header, and name its output."""
        source, options = Source(path), self._options
        own = path.suffix.lower()
        is_image = bool(source.image_codec) or own in formats.IMAGE_SUFFIXES
        if not source.head:
            raise PisrError(f"{source} is empty; give an image or a video")
        if is_image:
            from pisr.media.image.reader import read_pages
            from pisr.media.image.upscale import default_suffix, upscale_image

            pages, scale = read_pages(source), self._models.default_scale
            sizes = [output_size(page.upright_size, options, scale) for page in pages]
            pixels = sum(w * h * page.frames for (w, h), page in zip(sizes, pages, strict=True))
            options.check_megapixels(source, pixels * (1 + options.compare))
            options.check_megapixels(source, sum(p.size[0] * p.size[1] * p.frames for p in pages))
            suffix = self._named_suffix(source, True) or default_suffix(source, pages, sizes)
            upscale: Callable[[Job], Result] = partial(upscale_image, headers=pages, sizes=sizes)
            is_small = pixels <= _SMALL_MEGAPIXELS * 1e6
        else:
            if options.compare:
                raise PisrError(f"{source} is not an image, and --compare is for images")
            with needs_extra("video", f"reading {source}"):
                from pisr.media import video
            suffix = self._named_suffix(source, False) or video.default_suffix(source, options)
            upscale, is_small = video.upscale_video, False
        target = self.plan.target(self.plan.places[path], path.suffix if own == suffix else suffix)
        if target == STANDARD_STREAM and sys.stdout.isatty():
            raise PisrError("standard output is a terminal; redirect it, or give -o a file")

        def run(progress: Progress) -> Result:
            with nullcontext() if target == STANDARD_STREAM else claim(target):
                self.plan.check_target(target, options.force)
                job = Job(
                    source=source,
                    target=target,
                    suffix=suffix,
                    options=options,
                    models=self._models,
                    progress=progress,
                )
                return upscale(job)

        return _Task(run, is_small)

    def run_one(self, path: Path, progress: Progress) -> Result:
        return self._task(path).run(progress)

    def outcomes(
        self, progress: Progress
    ) -> Generator[tuple[Path, Result | Exception], None, None]:
        """In order. Small images go side by side, since decoding and encoding use one core each."""
        threads = min(self._options.threads or default_threads(), len(self.plan.places))
        pool, running = ThreadPoolExecutor(max(threads, 1)), deque[tuple[Path, Future[Any]]]()
        try:
            for path in self.plan.places:
                task = _attempt(self._task, path)
                side_by_side = isinstance(task, _Task) and task.is_small and threads > 1
                while len(running) > 2 * threads * side_by_side:
                    yield running[0][0], running.popleft()[1].result()
                if isinstance(task, Exception):
                    yield path, task
                elif side_by_side:
                    running.append((path, pool.submit(_attempt, task.run, no_progress)))
                else:
                    yield path, _attempt(task.run, progress)
            yield from ((path, future.result()) for path, future in running)
        finally:
            pool.shutdown(cancel_futures=True)


def _attempt(step: Callable[[Any], Any], argument: object) -> Any:
    """One bad file does not stop a batch."""
    try:
        return step(argument)
    except Exception as error:
        return error


def upscale_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> Result:
    """Upscale an image or a video, as pisr-upscale does, and print nothing.

    `output` is a file or a folder; by default it lies beside `source`. `options` are the fields of
    pisr.media.options.Options, which are the command's: scale, size, model, strength, format,
    force, strip, compare, quality, preset, codec, crf, threads and max_megapixels.
    """
    if (path := Path(source)).is_dir():
        raise PisrError(f"{path} is a folder; give one of its files")
    target = None if output is None else os.fspath(output)
    return Batch([os.fspath(source)], target, Options(**options)).run_one(path, progress)
