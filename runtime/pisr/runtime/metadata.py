"""What an exported file says about itself: one flat JSON object, the same in TFLite and ONNX.

Readers find it by its first bytes, so that C and Java need no parser for either format.
"""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import PisrError

KEY = "pisr"
FORMAT_VERSION = 2  # the newest that this pisr reads
MAX_MODEL_BYTES = 256 << 20
_BLOCK = re.compile(rb'\{"pisr_crc32": "(.{8})", [^{}]{1,1000}\}')


@dataclass(frozen=True)
class ModelInfo:
    scale: int
    input: InputKind
    receptive_field: int  # the side of the input square that one output pixel depends on
    alignment: int = 1  # the input's sides, and each tile's origin, are multiples of this
    research_only: bool | None = None  # None if the file does not say
    strength: float = 1.0  # what pisr-export fixed in the weights

    @property
    def channels(self) -> int:
        return 3 if self.input == "rgb" else 1

    @property
    def halo(self) -> int:
        """How many input pixels the network reads beyond each side of a tile."""
        return self.receptive_field // 2

    def to_json(self) -> str:
        """The text to store in a file, which `with_checksum` then completes."""
        # A reader of format 1 would tile an aligned network with seams. It can run any other.
        header = {"pisr_crc32": "0" * 8, "format_version": 1 if self.alignment == 1 else 2}
        stated = {key: value for key, value in vars(self).items() if value is not None}
        return json.dumps(header | stated)


def with_checksum(content: bytes) -> bytes:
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


def _parse(fields: dict[str, Any]) -> ModelInfo:
    info = ModelInfo(
        int(fields["scale"]),
        fields["input"],
        int(fields["receptive_field"]),
        int(fields.get("alignment", 1)),
        fields.get("research_only"),
        float(fields.get("strength", 1)),
    )
    if not (1 <= info.scale <= 16 and 1 <= info.receptive_field <= 1000):
        raise ValueError("the scale or the receptive field is out of range")
    if not 1 <= info.alignment <= 64:
        raise ValueError("the alignment is out of range")
    return info


def read_info(content: bytes, path: Path) -> ModelInfo:
    """Check a file's version and checksum before any interpreter sees it."""
    if (block := _BLOCK.search(content)) is None:
        raise PisrError(
            f"{path} has no pisr metadata, which gives a model's scale and receptive field; "
            "write a file that has it with pisr-export, which also converts a third-party ONNX "
            "model (--converter onnx2tf)"
        )
    try:
        fields = json.loads(block[0])
        if (version := int(fields["format_version"])) <= FORMAT_VERSION:
            info: ModelInfo | None = _parse(fields)
    except (ValueError, KeyError, TypeError, OverflowError):
        version, info = 0, None
    if version > FORMAT_VERSION:
        raise PisrError(
            f"{path} has the newer model format {version}, and this pisr reads up to version "
            f"{FORMAT_VERSION}; upgrade pisr"
        )
    if info is None or with_checksum(content) != content:
        raise PisrError(
            f"{path} is damaged or was edited: it does not match the checksum in its metadata; "
            "copy or export it again"
        )
    if info.input not in get_args(InputKind):
        raise PisrError(
            f"{path} takes {info.input!r} input, and this pisr knows only rgb and luma; "
            "upgrade pisr"
        )
    return info
