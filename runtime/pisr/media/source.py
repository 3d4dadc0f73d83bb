"""An input: a file, a named pipe or standard input."""

import io
import sys
from pathlib import Path
from typing import Any

from pisr.media.formats import image_codec
from pisr.runtime.atomic import is_pipe
from pisr.runtime.errors import PisrError

STANDARD_STREAM = Path("-")
_HEAD_BYTES = 256


class _Rewound(io.RawIOBase):
    """A pipe, with the bytes that were already taken from it put back."""

    def __init__(self, head: bytes, pipe: io.BufferedReader) -> None:
        self._head, self._pipe = io.BytesIO(head), pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._head.readinto(buffer):
            return count
        data = self._pipe.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._pipe.close()
        super().close()


class Source:
    """`head` is its first bytes. `pipe` reads it once, from the start, and is None for a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pipe: io.RawIOBase | None = None
        if path == STANDARD_STREAM or is_pipe(path):
            standard = path == STANDARD_STREAM
            if standard and sys.stdin.isatty():
                raise PisrError("standard input is a terminal; pipe an image or a video into it")
            file = open(sys.stdin.fileno() if standard else path, "rb", closefd=not standard)  # noqa: SIM115
            self.head = file.read(_HEAD_BYTES)
            self.pipe = _Rewound(self.head, file)
        elif path.is_dir():
            raise PisrError(f"{path} is a folder; give one of its files")
        elif not path.exists() and not path.is_symlink():
            raise PisrError(f"{path}: no such file; check the name")
        else:
            with path.open("rb") as file:
                self.head = file.read(_HEAD_BYTES)
        self.image_codec = image_codec(self.head)

    def __str__(self) -> str:
        return "standard input" if self.path == STANDARD_STREAM else str(self.path)

    def read(self) -> bytes:
        return self.pipe.readall() if self.pipe else self.path.read_bytes()
