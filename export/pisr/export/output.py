"""Where an export goes, and what it may replace."""

from pathlib import Path

from pisr.export.settings import FORMATS, Content, Settings
from pisr.runtime import catalog, metadata
from pisr.runtime.atomic import write_atomically
from pisr.runtime.errors import PisrError


def default_name(model: Path, settings: Settings) -> str:
    """It shows each setting that is not a default, so that no variant replaces another."""
    spec = FORMATS[settings.format]
    parts = [
        model.parent.name if model.name == "model.safetensors" else model.stem,
        settings.precision != spec.precisions[0] and settings.precision,
        settings.input != spec.inputs[0] and settings.input,
        settings.size and "{}x{}".format(*settings.size),
        settings.strength != 1 and f"strength{settings.strength:g}",
        settings.converter != "pisr" and settings.converter,
    ]
    return "-".join(filter(None, parts)) + (spec.suffix or f"-{settings.format}")


def output_path(model: catalog.Model, output: catalog.Model | None, settings: Settings) -> Path:
    source, suffix = Path(model).resolve(), FORMATS[settings.format].suffix
    name = default_name(source, settings)
    path = Path(output or name)
    if suffix and path.is_dir():
        path /= name
    if suffix and path.suffix.lower() != suffix:
        raise PisrError(f"{path} would hold {settings.format}; end its name in {suffix}")
    if path.resolve() == source:
        raise PisrError(f"{path} is the input; give another --output")
    return path


def _is_export(path: Path) -> bool:
    small = path.stat().st_size <= metadata.MAX_MODEL_BYTES
    return small and metadata.has_metadata(path.read_bytes())


def write(path: Path, content: Content, force: bool) -> int:
    """Returns the number of bytes. Without `force`, it replaces only an earlier export."""
    files = (
        {path: content}
        if isinstance(content, bytes)
        else {path / name: part for name, part in content.items()}
    )
    present = [file for file in files if file.is_file()]
    if present and not force and not any(map(_is_export, present)):
        raise PisrError(
            f"{present[0]} exists and is not an earlier pisr export; "
            "give another --output, or add --force to replace it"
        )
    for file, part in files.items():
        write_atomically(file, part)
    return sum(map(len, files.values()))
