"""FFmpeg's log, whose settings belong to the whole process, and so are only borrowed."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import av.logging

Line = tuple[int, str, str]  # level, the component's name, message

# Options for each codec. PyAV crashes if a codec's thread is logging as the log is switched off.
MUTED = {"log_level_offset": "64"}

_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def log_enabled() -> Iterator[None]:
    """Inside this, av.logging.Capture gets every line of its thread, down to INFO."""
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            level = av.logging.get_level()
            if level is None:  # the lines that nobody captures stay unprinted
                _restore.enter_context(av.logging.Capture(local=False))
            _restore.callback(av.logging.set_level, level)
            _restore.callback(av.logging.set_skip_repeated, av.logging.get_skip_repeated())
            av.logging.set_level(max(level or 0, av.logging.INFO))
            av.logging.set_skip_repeated(False)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _restore.close()


@contextmanager
def quiet_svt() -> Iterator[None]:
    """The AV1 encoder prints a banner as it opens, unless the environment says not to."""
    with _lock, ExitStack() as restore:
        if "SVT_LOG" not in os.environ:
            os.environ["SVT_LOG"] = "1"
            restore.callback(os.environ.pop, "SVT_LOG")
        yield
