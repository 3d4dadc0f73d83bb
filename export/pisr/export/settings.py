"""The formats, and what a user may ask of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pisr.runtime.catalog import InputKind
from pisr.runtime.command import MAX_SIDE
from pisr.runtime.errors import PisrError

Format = Literal["tflite", "onnx"]
Precision = Literal["int8", "float16", "float32"]
Converter = Literal["pisr", "onnx2tf"]
Size = tuple[int, int]  # (width, height)
Content = bytes | dict[str, bytes]  # a file, or a folder's files by name


class FormatSpec(NamedTuple):
    suffix: str  # empty for a folder
    precisions: tuple[Precision, ...]  # the first is the default
    inputs: tuple[InputKind, ...] = ("rgb", "luma")  # the first is the default
    takes_size: bool = True


FORMATS: dict[Format, FormatSpec] = {
    "tflite": FormatSpec(".tflite", ("int8", "float16", "float32")),
    "onnx": FormatSpec(".onnx", ("float32", "int8")),
}


def format_spec(format: Format) -> FormatSpec:
    if format not in FORMATS:
        raise PisrError(f"{format!r} is not a format; choose from {', '.join(FORMATS)}")
    return FORMATS[format]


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

    def __post_init__(self) -> None:
        spec = format_spec(self.format)
        for option, value, offered in (
            ("--precision", self.precision, spec.precisions),
            ("--input", self.input, spec.inputs),
            ("--converter", self.converter, ("pisr", "onnx2tf")[: 1 + (self.format == "tflite")]),
        ):
            if value not in offered:
                raise PisrError(
                    f"--format {self.format} has no {option} {value}; "
                    f"choose {' or '.join(offered)}, or use --format tflite"
                )
        if self.size and not spec.takes_size:
            raise PisrError(f"--format {self.format} takes images of any size; leave out --size")
        if self.size and not all(1 <= side <= MAX_SIDE for side in self.size):
            raise PisrError(f"the size is {self.size}; give sides from 1 to {MAX_SIDE}")
        if self.calibrate and self.precision != "int8":
            raise PisrError(f"--calibrate does nothing for {self.precision}; add --precision int8")
        if not 0 <= self.strength <= 2:
            raise PisrError(f"the strength is {self.strength}; give one from 0 to 2")
