"""Decode many files at once, a few at a time, and say which could not be used."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pisr.data import folders
from pisr.media.formats import is_video
from pisr.runtime.arrays import Pixels
from pisr.runtime.command import describe
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.progress import Progress, Update, no_progress

File = TypeVar("File")
Decoded = TypeVar("Decoded")
_READERS = 4


def read_each(
    read: Callable[[File], Decoded],
    files: Sequence[File],
    skipped: list[str],
    progress: Progress = no_progress,
) -> Iterator[Decoded]:
    """`read` of each file in order. A file that is refused adds its reason to `skipped`."""
    with ThreadPoolExecutor(_READERS) as pool:
        for start in range(0, len(files), _READERS):  # a few at a time bounds the memory
            for future in [pool.submit(read, file) for file in files[start : start + _READERS]]:
                try:
                    decoded = future.result()
                except (PisrError, OSError) as error:
                    skipped.append(describe(error))
                else:
                    yield decoded
            progress(Update("reading", min(start + _READERS, len(files)), len(files)))


def read_images(
    paths: Sequence[Path], video_frames: int, skipped: list[str], progress: Progress = no_progress
) -> Iterator[Pixels]:
    """Each image, and then up to `video_frames` frames from all through each video."""
    stills = [path for path in paths if not is_video(path)]
    yield from read_each(folders.read_image, stills, skipped, progress)
    for path in filter(is_video, paths):
        with needs_extra("video", "reading a video"):
            from pisr.media.video.frames import spaced_frames

        try:
            for done, frame in enumerate(spaced_frames(path, video_frames), 1):
                yield frame
                progress(Update(path.name, done, video_frames))
        except (PisrError, OSError) as error:
            skipped.append(describe(error))
