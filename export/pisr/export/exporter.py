"""`export`, which does pisr-export's job. Importing this loads no PyTorch."""

from dataclasses import dataclass
from pathlib import Path

from pisr.export.formats import Converter, Format, Precision, format_spec
from pisr.export.output import check_replaceable, output_path, write
from pisr.export.settings import Settings, Size, Source, onnx_file
from pisr.runtime import catalog
from pisr.runtime.arguments import check_strength, checked_size
from pisr.runtime.atomic import claim
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.progress import Progress, no_progress


@dataclass(frozen=True)
class ExportResult:
    path: Path
    settings: Settings
    info: ModelInfo  # the metadata in the file
    size_bytes: int
    difference: int | None  # the largest from its source, in 8-bit levels; None for a shader


def export(
    model: Source = catalog.DEFAULT_MODEL,
    output: catalog.Model | None = None,
    *,
    format: Format = "tflite",
    precision: Precision | None = None,
    input: catalog.InputKind | None = None,
    size: Size | None = None,
    calibrate: catalog.Model | None = None,
    strength: float = 1.0,
    converter: Converter = "pisr",
    fragment: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
) -> ExportResult:
    """Write a bundled name, a checkpoint or a run's folder in `format`, and verify it.

    The arguments are pisr-export's options, and `size` is (width, height). Raises PisrError.
    """
    spec = format_spec(format)
    check_strength(strength)
    settings = Settings(
        format=format,
        precision=precision or spec.precisions[0],
        input=input or spec.inputs[0],
        size=None if size is None else checked_size(size),
        calibrate=None if calibrate is None else Path(calibrate),
        strength=float(strength),
        converter=converter,
        fragment=fragment,
    )
    path = output_path(model, output, settings, name_precision=precision is not None)
    with claim(path):
        if not force:
            check_replaceable(path)
        if converter == "onnx2tf":
            with needs_extra("onnx2tf", "--converter onnx2tf"):
                from pisr.export.onnx2tf.conversion import convert
        elif onnx_file(model):
            raise PisrError(f"{model} is not a checkpoint; add --converter onnx2tf")
        else:
            with needs_extra("export", "exporting"):
                from pisr.export.conversion import convert
        content, info, difference = convert(model, path, settings, progress)
        size_bytes = write(path, content, force)
    return ExportResult(path, settings, info, size_bytes, difference)
