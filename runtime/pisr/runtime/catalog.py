"""The bundled models: each is a checkpoint plus its RGB and luma int8 files."""

import os
from pathlib import Path
from typing import Literal

from pisr.runtime.errors import PisrError, suggestion

InputKind = Literal["rgb", "luma"]
Model = str | os.PathLike[str]

FOLDER = Path(__file__).with_name("models")
DEFAULT_MODEL = "small-x2"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.safetensors"))


def is_bundled(model: Model) -> bool:
    return isinstance(model, str) and model in bundled_names()


def bundled_file(name: str, kind: InputKind) -> Path:
    return FOLDER / f"{name}.{kind}.tflite"


def model_file(model: Model) -> Path:
    """The path of a model that is not a bundled name."""
    path = Path(model)
    if not path.is_file():
        raise PisrError(
            f"{path} is neither a model file nor a bundled model; "
            + suggestion(str(model), bundled_names())
        )
    return path


def purpose(name: str) -> str:
    """What a bundled model is for."""
    size = {
        "tiny": "the fastest, for video on small boards",
        "small": "the default size",
        "large": "sharper, at about twice the time",
        "fsrcnn": "the PISR paper's student, slow",
    }[name.split("-")[0]]
    return size + "; clean bicubic input and research use only" * name.endswith("-bicubic")
