"""What a converter is given, and what it returns."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pisr.export.formats import Converter, Format, Precision, format_spec
from pisr.runtime.catalog import InputKind, Model
from pisr.runtime.command import MAX_SIDE
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo

if TYPE_CHECKING:
    from pisr.networks.checkpoint import Checkpoint

Size = tuple[int, int]  # (width, height)
Content = bytes | dict[str, bytes]  # a file, or a folder's files by name
Source: TypeAlias = "Model | Checkpoint"


class Converted(NamedTuple):
    content: Content
    info: ModelInfo
    difference: int | None  # the largest from its source, in 8-bit levels; None for a shader


def onnx_file(model: Source) -> Path | None:
    is_onnx = isinstance(model, str | PathLike) and Path(model).suffix.lower() == ".onnx"
    return Path(str(model)) if is_onnx else None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to write. The fields are `export`'s arguments, with their defaults filled in."""

    format: Format
    precision: Precision
    input: InputKind
    size: Size | None = None
    calibrate: Path | None = None
    strength: float = 1.0
    converter: Converter = "pisr"
    fragment: bool = False

    def __post_init__(self) -> None:
        spec = format_spec(self.format)
        for option, value, offered in (
            ("--precision", self.precision, spec.precisions),
            ("--input", self.input, spec.inputs),
            ("--converter", self.converter, ("pisr", "onnx2tf")[: 1 + (self.format == "tflite")]),
        ):
            if value not in offered:
                other = "" if self.format == "tflite" else ", or use --format tflite"
                raise PisrError(
                    f"--format {self.format} has no {option} {value}; "
                    f"choose {' or '.join(offered)}{other}"
                )
        if self.fragment and self.format != "mpv":
            raise PisrError(f"--format {self.format} has no --fragment; it is for --format mpv")
        if self.size and not spec.takes_size:
            raise PisrError(f"--format {self.format} takes images of any size; leave out --size")
        if self.size and max(self.size) > MAX_SIDE:
            raise PisrError(f"size is {self.size}; give sides from 1 to {MAX_SIDE}")
        if self.calibrate and self.precision != "int8":
            raise PisrError(f"--calibrate does nothing for {self.precision}; add --precision int8")
