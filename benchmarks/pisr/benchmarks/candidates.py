"""From a --model to the things to measure: its PyTorch reference and each exported variant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pisr.benchmarks.runner import Runner, Upscale
from pisr.benchmarks.variants import VARIANTS
from pisr.data.degradations import RESIZERS
from pisr.runtime import catalog
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import needs_extra


@dataclass(frozen=True, eq=False)
class Candidate:
    model: str
    variant: str
    scale: int
    upscale: Upscale | None  # None if it can be timed but not scored
    path: Path | None = None
    reference: "Candidate | None" = None
    peer: bool = False
    backend: str = ""  # if it is timed without being a file


def _resize(method: str, scale: int, image: Pixels) -> Pixels:
    return RESIZERS[method](image, len(image) * scale, image.shape[1] * scale)


def baselines(scale: int) -> list[Candidate]:
    return [
        Candidate(method, "interpolation", scale, partial(_resize, method, scale), backend=backend)
        for method, backend in (("bicubic", ""), ("lanczos", "Pillow"))
    ]


def _from_file(
    model: str, variant: str, path: Path, reference: Candidate | None = None
) -> Candidate:
    runner = Runner(path)
    upscale = runner.upscale if runner.can_score else None
    return Candidate(model, variant, runner.scale, upscale, path, reference, peer=not runner.ours)


def _can_export() -> bool:
    return all(map(find_spec, ("torch", "onnx", "onnxruntime", "pydantic", "safetensors")))


def candidates(
    model: str, variants: Sequence[str], insist: bool, protocol: InputKind, folder: Path
) -> Iterator[Candidate]:
    """Files that are not bundled are exported into `folder`.

    Unless `insist`, variants that need a missing extra are left out.
    """
    bundled = catalog.is_bundled(model)
    if not bundled and not Path(model).is_dir():
        path = catalog.model_file(model)
        if path.suffix != ".safetensors":
            yield _from_file(path.stem, path.suffix.lstrip("."), path)
            return

    wanted = {name: VARIANTS[name] for name in variants}
    if protocol == "luma":  # every variant takes luma, so two of them become one
        distinct = {v._replace(kind="luma"): name for name, v in reversed(wanted.items())}
        wanted = {name: variant for variant, name in reversed(distinct.items())}
    shipped = {n: v for n, v in wanted.items() if bundled and v[:2] == ("tflite", "int8")}
    if bundled and not _can_export() and (not insist or shipped == wanted):
        for name, variant in shipped.items():
            yield _from_file(model, name, catalog.bundled_file(model, variant.kind))
        return

    with needs_extra("export", f"benchmarking {model} in PyTorch and other formats"):
        from pisr.benchmarks.torch_reference import float_reference
        from pisr.export.exporter import export
        from pisr.networks.checkpoint import Checkpoint

    checkpoint, references = Checkpoint.load(model), dict[InputKind, Candidate]()
    for name, (file_format, precision, kind) in wanted.items():
        if kind not in references:
            label = "torch-float32" + "-luma" * (kind != protocol)
            upscale = float_reference(checkpoint, kind)
            backend = "" if references else "PyTorch"
            references[kind] = Candidate(
                model, label, checkpoint.recipe.scale, upscale, backend=backend
            )
            yield references[kind]
        path = (
            catalog.bundled_file(model, kind)
            if name in shipped
            else folder / f"{name}.{file_format}"
        )
        if name not in shipped:
            export(checkpoint, path, file_format, precision, kind)
        yield _from_file(model, name, path, references[kind])
