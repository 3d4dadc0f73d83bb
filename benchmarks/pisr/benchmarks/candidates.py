"""From each model to the things to measure: its PyTorch reference and its exported variants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from pisr.benchmarks import metrics
from pisr.benchmarks.results import Row
from pisr.benchmarks.runner import Planes, Runner, Upscale, packed_i420
from pisr.benchmarks.settings import Settings
from pisr.benchmarks.variants import VARIANTS, Variant
from pisr.data.degradations import RESIZERS
from pisr.data.resize import to_pixels
from pisr.runtime import catalog
from pisr.runtime.arrays import Pixels
from pisr.runtime.catalog import InputKind
from pisr.runtime.errors import PisrError, needs_extra
from pisr.runtime.progress import Progress, Update

INTERPOLATION = "interpolation"  # the variant of each baseline


@dataclass(frozen=True, eq=False)
class Candidate:
    model: str
    variant: str
    scale: int
    upscale: Upscale | None  # None if it can be timed but not scored
    path: Path | None = None
    reference: "Candidate | None" = None  # the float model
    peer: bool = False  # a third-party model
    backend: str = ""  # if it is timed without being a file
    upscale_frame: Callable[[Planes], Pixels] | None = None  # YUV to luma; None if chroma is unused
    device: str = "cpu"
    host: "Candidate | None" = None  # under emulation, the same file on this machine

    def new_row(self) -> Row:
        size = self.path.stat().st_size if self.path else None
        return Row(self.model, self.variant, self.scale, self.device, self.peer, size)


def _resize(method: str, scale: int, image: Pixels) -> Pixels:
    return RESIZERS[method](image, len(image) * scale, image.shape[1] * scale)


def baselines(scale: int) -> list[Candidate]:
    return [
        Candidate(method, INTERPOLATION, scale, partial(_resize, method, scale), backend=backend)
        for method, backend in (("bicubic", ""), ("lanczos", "Pillow"))
    ]


def _upscale_frame(runner: Runner, planes: Planes) -> Pixels:
    if runner.upscaler is not None:
        return runner.upscaler.frame(planes, siting="center")[0]
    if runner.backend.channels == 1:
        return runner.upscale(planes[0])
    rgb = np.asarray(cv2.cvtColor(packed_i420(planes), cv2.COLOR_YUV2RGB_I420), np.uint8)
    return to_pixels(metrics.studio_luma(runner.upscale(rgb)))


def _from_file(model: str, variant: str, runner: Runner) -> Candidate:
    return Candidate(
        model,
        variant,
        runner.scale,
        runner.upscale if runner.can_score else None,
        runner.path,
        peer=runner.upscaler is None,
        upscale_frame=partial(_upscale_frame, runner),
    )


def _references(model: str, protocol: InputKind) -> Callable[[InputKind, float], Candidate]:
    """The float model for a file of each kind and strength. Each is made once."""
    with needs_extra("export", f"benchmarking {model} in PyTorch and other formats"):
        from pisr.benchmarks.torch_reference import float_reference
        from pisr.networks.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(model)

    @cache
    def reference(kind: InputKind, strength: float) -> Candidate:
        variant = "torch-float32" + f"-{kind}" * (kind != protocol)
        variant += f"-strength-{strength:g}" * (strength != 1)
        upscale = float_reference(checkpoint, kind, strength)
        backend = "PyTorch" if kind == protocol else ""
        return Candidate(model, variant, checkpoint.spec.scale, upscale, backend=backend)

    return reference


def _variants(settings: Settings) -> dict[str, Variant]:
    def is_usual(variant: Variant) -> bool:
        if settings.fps:
            return variant.is_bundled and variant.kind == settings.protocol
        return settings.device == "cpu" or variant.precision == "int8"

    names = settings.variants or [name for name, each in VARIANTS.items() if is_usual(each)]
    if settings.protocol == "rgb":
        return {name: VARIANTS[name] for name in names}
    first_names: dict[Variant, str] = {}  # every variant takes luma, so two of them become one
    for name in names:
        first_names.setdefault(VARIANTS[name]._replace(kind="luma"), name)
    return {name: variant for variant, name in first_names.items()}


def _can_export() -> bool:
    return all(map(find_spec, ("torch", "onnx", "onnxruntime", "pydantic", "safetensors")))


def _from_checkpoint(model: str, settings: Settings, folder: Path) -> Iterator[Candidate]:
    """Variants that are not bundled are exported into `folder`."""
    wanted = _variants(settings)
    shipped = {
        name: catalog.bundled_file(model, variant.kind)
        for name, variant in wanted.items()
        if variant.is_bundled and catalog.is_bundled(model)
    }
    suffices = shipped.keys() == wanted.keys() or (shipped and not settings.variants)
    if suffices and not (settings.scores and _can_export()):
        yield from (_from_file(model, name, Runner(path)) for name, path in shipped.items())
        return

    reference = _references(model, settings.protocol)
    from pisr.export import export

    for name, (file_format, precision, kind) in wanted.items():
        if (path := shipped.get(name)) is None:
            path = folder / f"{name}.{file_format}"
            export(model, path, format=file_format, precision=precision, input=kind)
        yield replace(_from_file(model, name, Runner(path)), reference=reference(kind, 1))


def _is_file(model: str) -> bool:
    """Whether `model` is an exported or third-party file, and no checkpoint."""
    if catalog.is_bundled(model) or Path(model).is_dir():
        return False
    return catalog.model_file(model).suffix != ".safetensors"


def load_candidates(settings: Settings, folder: Path, progress: Progress) -> list[Candidate]:
    """The baselines, and then each model's files, with each reference before those it judges."""
    checkpoint = settings.checkpoint
    reference = None if checkpoint is None else _references(checkpoint, settings.protocol)
    found: list[Candidate] = []
    is_judged = False
    for number, model in enumerate(settings.models):
        progress(Update("loading", number, len(settings.models)))
        if not _is_file(model):
            found += _from_checkpoint(model, settings, folder / f"model-{number}")
            continue
        runner = Runner(path := Path(model))
        namesakes = sum(Path(other).name == path.name for other in settings.models)
        candidate = _from_file(
            path.stem if namesakes == 1 else model, path.suffix.lstrip("."), runner
        )
        if reference is not None and runner.upscaler is not None:
            info, is_judged = runner.upscaler.info, True
            judge = reference(info.input, info.strength)
            candidate = replace(candidate, reference=judge)
            if judge.scale != info.scale:
                raise PisrError(
                    f"{path} is x{info.scale}, and {checkpoint} is x{judge.scale}; "
                    "give the checkpoint that it was exported from"
                )
        found.append(candidate)
    if checkpoint is not None and not is_judged:
        raise PisrError(
            f"--checkpoint judges files that pisr-export wrote from {checkpoint}; "
            "give one with --model"
        )
    if not settings.scores:
        return found
    scales = sorted({each.scale for each in found})
    ordered = [c for each in found for c in (each.reference, each) if c is not None]
    return [*(each for scale in scales for each in baselines(scale)), *dict.fromkeys(ordered)]
