"""The formats, and what each offers."""

from typing import Literal, NamedTuple

from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import PisrError

Format = Literal["tflite", "onnx", "mpv", "web"]
Precision = Literal["int8", "float16", "float32"]
Converter = Literal["pisr", "onnx2tf"]


class FormatSpec(NamedTuple):
    suffix: str  # empty for a folder
    precisions: tuple[Precision, ...]  # the first is the default
    inputs: tuple[InputKind, ...] = ("rgb", "luma")  # the first is the default
    takes_size: bool = True


FORMATS: dict[Format, FormatSpec] = {
    "tflite": FormatSpec(".tflite", ("int8", "float16", "float32")),
    "onnx": FormatSpec(".onnx", ("float32", "int8")),
    "mpv": FormatSpec(".glsl", ("float32",), ("luma",), takes_size=False),
    "web": FormatSpec("", ("int8",), ("rgb",), takes_size=False),
}


def format_spec(format: Format) -> FormatSpec:
    if format not in FORMATS:
        raise PisrError(f"{format!r} is not a format; choose from {', '.join(FORMATS)}")
    return FORMATS[format]
