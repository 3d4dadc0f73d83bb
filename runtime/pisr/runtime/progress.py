"""How long work reports its progress, and how the commands show it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_LOG_SECONDS = 10


class Update(NamedTuple):
    task: str  # such as a file's name or a training stage
    done: int
    total: int | None  # None if it is not known
    note: str = ""  # a result so far, such as a validation score


Progress = Callable[[Update], None]


def no_progress(update: Update) -> None:
    """The default callback."""


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A callback that writes to standard error: a bar on a terminal, and lines in a log.

    A log gets each update that has a note, and otherwise one line every ten seconds.
    """
    bar: Any = None
    logged = time.monotonic()

    def log(update: Update) -> None:
        nonlocal logged
        if update.note or time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            count = f"{update.done}/{update.total}" if update.total else update.done
            note = update.note and f": {update.note}"
            print(f"{update.task} {count}{note}", file=sys.stderr, flush=True)

    def draw(update: Update) -> None:
        nonlocal bar
        from tqdm import tqdm  # a short job reports no progress, and starts sooner without it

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
