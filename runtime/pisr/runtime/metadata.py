"""What an exported file says about itself: one flat JSON object, the same in TFLite and ONNX.

Readers find it by its first bytes, so that C and Java need no parser for either format.
"""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import PisrError

KEY = "pisr"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 << 20
_BLOCK = re.compile(rb'\{"pisr_crc32": "(.{8})", [^{}]{1,1000}\}')


@dataclass(frozen=True)
class ModelInfo:
    scale: int
    input: InputKind
    receptive_field: int  # the side of the input square that one output pixel depends on

    @property
    def channels(self) -> int:
        return 3 if self.input == "rgb" else 1

    def to_json(self) -> str:
        """The text to store in a file, which `seal` then completes."""
        return json.dumps({"pisr_crc32": "0" * 8, "format_version": FORMAT_VERSION} | vars(self))


def seal(content: bytes) -> bytes:
    """Fill in the checksum: the CRC-32 of the file less the checksum's own eight digits."""
    block = _BLOCK.search(content)
    assert block is not None
    before, after = content[: block.start(1)], content[block.end(1) :]
    return b"%b%08x%b" % (before, zlib.crc32(after, zlib.crc32(before)), after)


def has_metadata(content: bytes) -> bool:
    return _BLOCK.search(content) is not None


def read_model(path: Path) -> bytes:
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise PisrError(
            f"{path} is over 256 MB, the limit for a model; give a file from pisr-export"
        )
    return path.read_bytes()


def read_info(content: bytes, path: Path) -> ModelInfo:
    """Check a file's version and checksum before any interpreter sees it."""
    if (block := _BLOCK.search(content)) is None:
        raise PisrError(
            f"{path} has no pisr metadata, so it is damaged or is not an exported model; "
            "make a .tflite or .onnx file with pisr-export"
        )
    try:
        fields = json.loads(block[0])
        version = int(fields["format_version"])
        info = ModelInfo(int(fields["scale"]), fields["input"], int(fields["receptive_field"]))
    except (ValueError, KeyError, TypeError):
        version, info = 0, None
    if version > FORMAT_VERSION:
        raise PisrError(
            f"{path} has the newer model format {version}, and this pisr reads up to version "
            f"{FORMAT_VERSION}; upgrade pisr"
        )
    if info is None or seal(content) != content:
        raise PisrError(
            f"{path} is damaged or was edited: it does not match the checksum in its metadata; "
            "copy or export it again"
        )
    return info
