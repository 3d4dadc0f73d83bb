"""The error that users see, and the wording that several commands share."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# How ONNX Runtime, libvips and Python's threads and loader say that memory has run out.
_NO_MEMORY = re.compile(
    "out of memory|(can't|cannot|failed to|unable to) allocate|insufficient memory|bad_alloc"
    "|error creating thread|can't start new thread|failed to map segment",
    re.IGNORECASE,
)


class PisrError(ValueError):
    """Bad input. The message names the file or value, the cause and the way out."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest choice, or all of them."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(known)}"


def lacks_memory(error: BaseException, name: object = "") -> bool:
    """Whether a library's error means that memory ran out. Its text may quote the file `name`."""
    if isinstance(error, MemoryError | PisrError):
        return isinstance(error, MemoryError)
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno == errno.ENOMEM
    return _NO_MEMORY.search(str(error).replace(str(name), "")) is not None


def first_line(error: object) -> str:
    """A library's complaint, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


@contextmanager
def needs_extra(extra: str, job: str) -> Iterator[None]:
    """Turn a failed import into a message that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PisrError(
            f"{job} needs the '{extra}' extra ({error.name} is missing); "
            f"in the pisr source folder, run: pip install '.[{extra}]'"
        ) from error
