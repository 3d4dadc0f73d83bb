"""The bundled models: each is a checkpoint plus its RGB and luma int8 files."""

import math
import os
from pathlib import Path
from typing import Literal, get_args

from pisr.runtime.errors import PisrError, suggestion

InputKind = Literal["rgb", "luma"]
# How compressed the input is. "video" is as much as "medium", by a codec that deblocks.
Level = Literal["light", "medium", "video", "heavy"]
Model = str | os.PathLike[str]

FOLDER = Path(__file__).with_name("models")
DEFAULT_MODEL = "small-x2"
FAMILIES = ("tiny", "small", "large")
LEVELS: tuple[Level, ...] = get_args(Level)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.safetensors"))


def is_bundled(model: Model) -> bool:
    return isinstance(model, str) and model in bundled_names()


def bundled_file(name: str, kind: InputKind) -> Path:
    return FOLDER / f"{name}.{kind}.tflite"


def has_int8_ends(name: str) -> bool:
    """The large models' copies would add 2 MB to the package, and save little of their time."""
    return not name.startswith("large")


def int8_ends_file(name: str, kind: InputKind) -> Path:
    """A copy of a bundled file that loads sooner: `casts.without_casts`, done ahead of time."""
    return FOLDER / "int8-ends" / f"{name}.{kind}.tflite"


def model_file(model: Model) -> Path:
    """The path of a model that is not a bundled name."""
    path = Path(model)
    if not path.is_file():
        raise PisrError(
            f"{path} is neither a model file nor a bundled model; "
            + suggestion(str(model), bundled_names())
        )
    return path


def member(family: str, ratio: float, level: Level = "light") -> str:
    """The bundled name in a family that best enlarges input of this level by `ratio`."""
    if family not in FAMILIES:
        raise PisrError(f"{family!r} is not a family of models; {suggestion(family, FAMILIES)}")
    if level not in LEVELS:
        raise PisrError(
            f"{level!r} is not a level of compression; {suggestion(str(level), LEVELS)}"
        )
    # Shrinking the next scale up is sharper than stretching the one below, except by a little.
    scale = max(2, math.ceil(min(ratio - 0.1, 2 if family == "tiny" else 4)))
    if level == "light":
        return f"{family}-x{scale}"
    return f"{family}-x{scale}-{level if scale == 2 else 'heavy'}"  # only x2 has every level


def purpose(name: str) -> str:
    """What a bundled model is for."""
    family, scale, *variant = name.split("-")
    size = {
        "tiny": "the fastest, for video on small boards",
        "small": "the default size",
        "large": "the sharpest, for still images",
        "fsrcnn": "the PISR paper's student, slow",
    }[family]
    use = {
        "": "clean or lightly compressed input",
        "medium": "moderately compressed JPEG",
        "video": "moderately compressed video, WebP and AVIF",
        "heavy": "heavily compressed input" if scale == "x2" else "visibly compressed input",
        "bicubic": "clean bicubic input and research use only",
    }["".join(variant)]
    return f"{size}; {use}"
