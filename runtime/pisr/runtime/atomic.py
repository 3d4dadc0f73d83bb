"""Files that appear whole or not at all, and that one process writes at a time."""

import os
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pisr.runtime.errors import PisrError


def is_pipe(path: Path) -> bool:
    """Whether `path` is a named pipe or a device, which is used in place and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _hidden(path: Path, ending: str) -> Path:
    """A short name beside `path`, which all that concerns `path` starts with."""
    return path.parent / f".pisr-{zlib.crc32(os.fsencode(path.name.casefold())):08x}{ending}"


@contextmanager
def _errors_name(path: Path) -> Iterator[None]:
    """Report an error in one of the hidden files under the name that the user knows."""
    try:
        yield
    except OSError as error:
        if error.strerror is None or (error.filename and ".pisr-" not in str(error.filename)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def _locked(lock: Path) -> Iterator[None]:
    """Raises BlockingIOError if it is held. The system frees it when its process dies."""
    if sys.platform == "win32":
        name = lock / ".pisr.lock" if lock.is_dir() else lock
        try:
            handle = os.open(name, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError as error:
            raise BlockingIOError from error
        with os.fdopen(handle):
            yield
    else:
        import fcntl

        is_folder = lock.is_dir()
        with ExitStack() as stack:
            handle = os.open(lock, os.O_RDONLY if is_folder else os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, handle)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:
                pass  # some network file systems have no locks
            if not os.fstat(handle).st_nlink:  # its holder finished just after we opened it
                raise BlockingIOError
            if not is_folder:
                stack.callback(lock.unlink, missing_ok=True)
            yield


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Reserve an output file, or an existing folder, for the block. A second claim is refused.

    It fails at once if the file's folder cannot be made or written to, and it removes the partial
    files of a run that was killed.
    """
    with ExitStack() as stack:
        if not is_pipe(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = path if path.is_dir() else _hidden(path, ".lock")
            was_left = lock.exists()
            try:
                with _errors_name(path):
                    stack.enter_context(_locked(lock))
            except BlockingIOError:
                raise PisrError(
                    f"{path} is being written by another run; wait for it, or choose another name"
                ) from None
            if was_left:
                folder, start = (path, ".pisr") if lock == path else (path.parent, lock.stem)
                for partial in folder.glob(f"{start}-*.partial*"):
                    partial.unlink(missing_ok=True)
        yield


@contextmanager
def scratch_path(suffix: str) -> Iterator[Path]:
    """Yield a private temporary path, for output that is then sent to a pipe."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="pisr-") as folder:
        yield Path(folder, f"partial{suffix}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden, empty file to write, which takes `path`'s name if the block succeeds.

    A file that it replaces keeps its mode and, where that is allowed, its owner and group.
    """
    if is_pipe(path):
        with scratch_path(path.suffix) as partial:
            yield partial
            with partial.open("rb") as file, path.open("wb") as pipe:
                shutil.copyfileobj(file, pipe)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden(path, f"-{os.urandom(4).hex()}.partial{path.suffix}")
    with _errors_name(path):
        try:
            old = path.stat() if path.is_file() else None
            partial.touch(0o600 if old else 0o666, exist_ok=False)
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file)
            if old:
                _copy_permissions(old, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        for owner in (-1, old.st_uid):  # anyone may keep the group, and only root the owner
            with suppress(OSError):
                os.chown(path, owner, old.st_gid)
    with suppress(PermissionError):  # FAT has no modes
        path.chmod(stat.S_IMODE(old.st_mode))


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
