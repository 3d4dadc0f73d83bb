"""Where an export goes, and what it may replace."""

from os import PathLike
from os.path import realpath  # Path.resolve raises on a link to itself
from pathlib import Path

from pisr.export.formats import FORMATS
from pisr.export.settings import Content, Settings, Source
from pisr.runtime import catalog, metadata
from pisr.runtime.atomic import write_atomically
from pisr.runtime.errors import PisrError


def _default_name(model: Path, settings: Settings, name_precision: bool) -> str:
    """It shows the settings, so that no variant replaces another."""
    spec = FORMATS[settings.format]
    parts = [
        model.parent.name if model.name == "model.safetensors" else model.stem,
        name_precision and settings.precision,
        settings.input != spec.inputs[0] and settings.input,
        settings.size and "{}x{}".format(*settings.size),
        settings.strength != 1 and f"strength{settings.strength:g}",
        settings.converter != "pisr" and settings.converter,
        settings.fragment and "fragment",
    ]
    return "-".join(part for part in parts if part) + (spec.suffix or f"-{settings.format}")


def output_path(
    model: Source, output: catalog.Model | None, settings: Settings, name_precision: bool
) -> Path:
    source = Path(realpath(model if isinstance(model, str | PathLike) else "model"))
    suffix = FORMATS[settings.format].suffix
    name = _default_name(source, settings, name_precision)
    path = Path(output or name)
    if suffix and path.is_dir():
        path /= name
    if suffix and path.suffix.lower() != suffix:
        raise PisrError(f"{path} would hold {settings.format}; end its name in {suffix}")
    if not suffix and path.is_file():
        raise PisrError(
            f"{path} is a file, and {settings.format} is a folder; give another --output"
        )
    if Path(realpath(path)) == source:
        raise PisrError(f"{path} is the input; give another --output")
    return path


def _is_export(path: Path) -> bool:
    """Whether pisr-export wrote this file, and nobody has edited it since."""
    if path.stat().st_size > metadata.MAX_MODEL_BYTES:
        return False
    content = path.read_bytes()
    return metadata.has_metadata(content) and metadata.with_checksum(content) == content


def check_replaceable(path: Path) -> None:
    if path.is_file() and not _is_export(path):
        raise PisrError(
            f"{path} exists and is not an earlier pisr export, or was edited since; "
            "give another --output, or add --force to replace it"
        )


def write(path: Path, content: Content, force: bool) -> int:
    """Returns the number of bytes. Without `force`, no file changes unless all of them may."""
    parts = {"": content} if isinstance(content, bytes) else content
    files = {path / name: part for name, part in parts.items()}
    for file, part in files.items():
        if not force and not (file.is_file() and file.read_bytes() == part):
            check_replaceable(file)
    for file, part in files.items():
        write_atomically(file, part)
    return sum(map(len, files.values()))
