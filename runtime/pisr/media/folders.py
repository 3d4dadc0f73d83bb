"""Find the files in a folder."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pisr.runtime.atomic import is_pipe


def _raise(error: OSError) -> None:
    raise error


def files_below(
    root: Path, suffixes: Collection[str], on_error: Callable[[OSError], None] = _raise
) -> list[Path]:
    """In order of name. Hidden files and folders, such as macOS's `._` twins, are passed over.

    Links are followed, unless they lead back up. `on_error` gets each folder that cannot be read.
    """

    def walk(folder: Path, above: set[Path]) -> Iterator[Path]:
        if (real := Path(os.path.realpath(folder))) in above:
            return
        try:
            paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
        except OSError as error:
            on_error(error)
            return
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112, since Path's may raise
                yield from walk(path, above | {real, *real.parents})
            elif path.suffix.lower() in suffixes and not is_pipe(path):
                yield path

    return sorted(walk(root, set()))
