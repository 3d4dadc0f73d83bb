"""Checkpoints: safetensors files whose metadata describes the model, and how it was trained."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from pisr.networks.int8 import Int8Student
from pisr.networks.spec import ModelSpec
from pisr.networks.students import Student, make_student
from pisr.runtime import catalog
from pisr.runtime.atomic import write_atomically
from pisr.runtime.errors import PisrError, first_line

FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"
Tensors = dict[str, Tensor]
Header = dict[str, Any]


def _checksum(tensors: Tensors) -> int:
    return zlib.crc32(b"".join(tensors[key].numpy().tobytes() for key in sorted(tensors)))


def write_tensors(path: Path, tensors: Tensors, **header: Any) -> None:
    plain = {key: value.detach().cpu().contiguous() for key, value in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "crc32": _checksum(plain), **header}
    write_atomically(path, safetensors.torch.save(plain, {"pisr": json.dumps(header)}))


def damaged(path: Path, cause: str) -> PisrError:
    return PisrError(
        f"{path} is damaged or is not a pisr checkpoint ({cause}); "
        "restore it from a copy, or train into a new folder"
    )


def read_tensors(path: Path) -> tuple[Tensors, Header]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["pisr"])
            if header["format_version"] > FORMAT_VERSION:
                raise PisrError(
                    f"{path} has checkpoint format {header['format_version']}, and this pisr "
                    f"reads up to {FORMAT_VERSION}; upgrade pisr"
                )
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        floats = all(tensor.dtype == torch.float32 for tensor in tensors.values())
        if not floats or header["crc32"] != _checksum(tensors):
            raise damaged(path, "its weights do not match their checksum")
    except (safetensors.SafetensorError, json.JSONDecodeError, RecursionError) as error:
        raise damaged(path, first_line(error)) from error
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(path, "it lacks pisr's metadata") from error
    return tensors, header


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names start with `prefix`, by the rest of their names."""
    return {key[len(prefix) :]: value for key, value in tensors.items() if key.startswith(prefix)}


def restore(module: nn.Module, tensors: Tensors, path: Path) -> None:
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise damaged(path, "its weights do not fit its description") from error


def from_research_model(recipe: dict[str, Any]) -> bool:
    """Whether a format 1 recipe starts from one of the bundled research-only models."""
    init = recipe["init"] or ""
    return catalog.is_bundled(init) and init.endswith("-bicubic")


def _upgrade_format_1(header: Header) -> Header:
    """Format 1 has only a recipe. Its models are luma, and do not state their terms."""
    recipe = header["recipe"]
    spec = recipe["network"] | {"scale": recipe["scale"], "input": "luma"}
    return header | {"spec": spec, "research_only": from_research_model(recipe) or None}


@dataclass(frozen=True)
class Checkpoint:
    """A trained student and, if it had that stage, its int8 fine-tune."""

    student: Student
    int8: Int8Student | None = None
    recipe: dict[str, Any] = field(default_factory=dict)  # a record: loading does not need it
    research_only: bool | None = None  # None if the checkpoint does not say

    @property
    def spec(self) -> ModelSpec:
        return self.student.spec

    def save(self, path: Path) -> None:
        tensors = self.student.state_dict(prefix="student.")
        if self.int8 is not None:
            tensors |= self.int8.state_dict(prefix="int8.")
        spec = self.spec.model_dump()
        write_tensors(
            path, tensors, spec=spec, research_only=self.research_only, recipe=self.recipe
        )

    @staticmethod
    def load(model: catalog.Model) -> "Checkpoint":
        """Open a bundled name, a checkpoint file or a run's folder."""
        if catalog.is_bundled(model):
            path = catalog.FOLDER / f"{model}.safetensors"
        else:
            path = catalog.model_file(Path(model, MODEL_FILE) if Path(model).is_dir() else model)
        tensors, header = read_tensors(path)
        try:
            if header["format_version"] == 1:
                header = _upgrade_format_1(header)
            spec, recipe = ModelSpec.model_validate(header["spec"]), dict(header["recipe"])
            research_only = None if (stated := header["research_only"]) is None else bool(stated)
        except (ValidationError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise damaged(path, "its metadata describes no model") from error
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            student, int8 = make_student(spec).requires_grad_(False), None
        restore(student, under("student.", tensors), path)
        if quantized := under("int8.", tensors):
            int8 = Int8Student(student).requires_grad_(False)
            restore(int8, quantized, path)
        return Checkpoint(student, int8, recipe, research_only)
