"""What every command shares: argument types, exit statuses and messages without tracebacks."""

import argparse
import io
import math
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from pisr.runtime.errors import PisrError, lacks_memory

MAX_SIDE = 8192
_CLEANUP_SECONDS = 30


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def frame_size(text: str) -> tuple[int, int]:
    """Parse WxH as (width, height)."""
    match = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)
    if not match or not all(1 <= int(side) <= MAX_SIDE for side in match.groups()):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a size; write it as 640x360, with sides from 1 to {MAX_SIDE}"
        )
    return int(match[1]), int(match[2])


def describe(error: Exception, subject: object = None) -> str:
    """One line for an error in the work on `subject`. A bug has none, and is raised again."""
    if lacks_memory(error):
        where = f"{subject}: " if subject else ""
        return f"{where}out of memory; close other programs or use a smaller input"
    if isinstance(error, BrokenPipeError):
        return "the program that reads the output stopped before its end; see its own message"
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}; check the path, its permissions and the free disk space"
    if isinstance(error, PisrError | OSError):
        return str(error)
    raise error


class _Version(argparse.Action):
    """argparse's own wants the number in advance, and looking it up would slow every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(parser.prog, version("pisr"))
        parser.exit()


def _interrupt_on_signals() -> dict[signal.Signals, Any]:
    """Make a kill or a closed terminal act like Ctrl-C. Returns the handlers that it replaced."""
    raised_at = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal raised_at
        if time.monotonic() - raised_at > _CLEANUP_SECONDS:  # a repeat must not stop the cleanup
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    return {
        number: signal.signal(number, interrupt)
        for number in signal.Signals
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }


def run_command(
    parser: argparse.ArgumentParser,
    job: Callable[[argparse.Namespace], int],
    argv: Sequence[str] | None,
) -> int:
    """Parse `argv`, run `job` and return the exit status."""
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show pisr's version"
    )
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names need not be valid text
    previous = _interrupt_on_signals()
    try:
        return job(arguments)
    except Exception as error:
        message, status = describe(error), 1
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    finally:
        if argv is not None:  # a real command keeps them until it has exited
            for number, handler in previous.items():
                signal.signal(number, handler)
    with suppress(OSError):  # the terminal may be gone
        print(f"{parser.prog}: {message}", file=sys.stderr)
    return status
