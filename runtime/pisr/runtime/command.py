"""What every command shares: argument types, exit statuses and messages without tracebacks."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Callable, Sequence

from pisr.runtime.errors import PisrError, lacks_memory

MAX_SIDE = 8192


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
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}; check the path, its permissions and the free disk space"
    if isinstance(error, PisrError | OSError):
        return str(error)
    raise error


def _unwind(*_: object) -> None:
    """A polite kill acts like Ctrl-C, so that partial files are removed."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `timeout` sends two
    raise KeyboardInterrupt


def run_command(
    parser: argparse.ArgumentParser,
    job: Callable[[argparse.Namespace], int],
    argv: Sequence[str] | None,
) -> int:
    """Parse `argv`, run `job` and return the exit status."""
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # file names need not be valid text
    previous = signal.signal(signal.SIGTERM, _unwind)
    try:
        return job(arguments)
    except Exception as error:
        print(f"{parser.prog}: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
