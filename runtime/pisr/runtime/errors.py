"""The error that users see, and the wording that several commands share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class PisrError(ValueError):
    """Bad input. The message names the file or value, the cause and the way out."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest choice, or all of them."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(known)}"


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
