"""How long work reports its progress, and how the commands show it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

_FIRST_BAR_SECONDS, _FIRST_LOG_SECONDS, _LOG_SECONDS = 0.3, 2, 10


class Update(NamedTuple):
    task: str  # such as a file's name or a training stage
    done: int
    total: int | None  # None if it is not known
    note: str = ""  # a result so far, such as a validation score


Progress = Callable[[Update], None]


def no_progress(update: Update) -> None:
    """The default callback."""


def print_line(line: str, file: TextIO) -> None:
    """Print above any bar that is on the terminal."""
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, file)
    else:
        print(line, file=file)
    file.flush()


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A callback that writes to standard error: a bar on a terminal, and lines in a log.

    A log gets each update that has a note, and otherwise a line after two seconds, then every ten.
    """
    bar: Any = None
    start = time.monotonic()
    due = start + _FIRST_LOG_SECONDS

    def log(update: Update) -> None:
        nonlocal due
        if update.note or (time.monotonic() >= due and update.done != update.total):
            due = time.monotonic() + _LOG_SECONDS
            count = f"{update.done}/{update.total}" if update.total else update.done
            note = update.note and f": {update.note}"
            print(f"{update.task} {count}{note}", file=sys.stderr, flush=True)

    def draw(update: Update) -> None:
        nonlocal bar
        if not update.note and time.monotonic() < start + _FIRST_BAR_SECONDS:
            return  # a short job ends sooner without tqdm
        from tqdm import tqdm

        if bar is None or bar.desc != update.task:
            close()
            bar = tqdm(desc=update.task, initial=update.done, total=update.total, leave=False)
        if update.note:
            bar.set_postfix_str(update.note, refresh=False)
        bar.update(update.done - bar.n)
        if update.done == update.total:
            close()

    def close() -> None:
        nonlocal bar
        if bar is not None:
            bar.close()
        bar = None

    try:
        yield draw if sys.stderr.isatty() else log
    finally:
        close()
