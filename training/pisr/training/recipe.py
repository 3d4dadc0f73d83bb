"""Recipes: every setting of a training run, typed, layered from TOML and saved with the result."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from pisr.data.settings import Data, Mix, Settings
from pisr.networks.calibration import CLIPPED_SHARE
from pisr.networks.spec import Architecture, ModelSpec
from pisr.runtime.errors import PisrError, suggestion

FOLDER = Path(__file__).with_name("recipes")
MAX_RECIPE_BYTES = 1 << 20
STAGES = ("teacher", "student", "polish", "int8")
_DEFAULT_PATCH_SIZE = 32

Weight = Annotated[float, Field(ge=0, le=1e30)]  # float32 holds little more
Table = dict[str, Any]


class Pisr(Settings):
    """What the teacher is, and how the student learns from it."""

    teacher: Literal["bottleneck", "no-bottleneck", "none"] = "bottleneck"
    encoder: Literal["light", "paper"] = "light"
    transfer: bool = True
    imitation_weight: Weight = 0.1
    distillation_weight: Weight = 1e-4
    likelihood: Literal["laplace", "gaussian", "l1"] = "laplace"


class Schedule(Settings):
    steps: int = Field(ge=0, le=100_000_000)
    learning_rate: float = Field(gt=0, le=1e30)
    final_learning_rate: Weight = 0.0


class Recipe(Settings):
    scale: Literal[2, 3, 4] = 2
    seed: int = Field(default=0, ge=0, lt=2**32)
    init: str | None = None
    research_only: bool = False
    loss: Literal["rms", "l1"] = "rms"
    chroma_weight: Weight = 0.25
    optimizer: Literal["soap", "adam"] = "soap"
    schedule: Literal["linear", "cosine"] = "linear"
    warmup_steps: int = Field(default=100, ge=0)
    weight_decay: Weight = 0.0
    precision: Literal["auto", "float32"] = "auto"
    clipped_share: float = Field(default=CLIPPED_SHARE, ge=0, le=0.01)
    validate_every: int = Field(default=2000, ge=1)
    network: Architecture = Architecture()
    data: Data = Data()
    mix: Mix = Mix()
    pisr: Pisr = Pisr()
    teacher: Schedule = Schedule(steps=3000, learning_rate=5e-3, final_learning_rate=1e-3)
    student: Schedule = Schedule(steps=5000, learning_rate=5e-3, final_learning_rate=4e-3)
    polish: Schedule = Schedule(steps=40_000, learning_rate=4e-3)
    int8: Schedule = Schedule(steps=2000, learning_rate=2e-4)

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(scale=self.scale, **dict(self.network))

    @property
    def patch_size(self) -> int:
        """Low-resolution pixels a side, less the halo."""
        from_high = (self.data.high_patch_size or 0) // self.scale
        return self.data.patch_size or from_high or _DEFAULT_PATCH_SIZE

    @property
    def has_teacher(self) -> bool:
        return self.teacher.steps > 0 and self.pisr.teacher != "none"

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if not (self.student.steps or self.polish.steps or self.int8.steps):
            raise ValueError("no student would be trained; give student, polish or int8 some steps")
        deep_unet = self.network.family == "unet" and len(self.network.widths) > 2
        if deep_unet and self.has_teacher and self.pisr.teacher == "no-bottleneck":
            raise ValueError("a no-bottleneck teacher needs a unet of two widths at most")
        return self


def recipe_names() -> list[str]:
    return sorted(path.relative_to(FOLDER).as_posix()[:-5] for path in FOLDER.rglob("*.toml"))


def merge(under: Table, over: Table) -> Table:
    """Tables merge key by key, except the downscalers, whose shares are given as a whole."""
    return under | {
        key: merge(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict) and key != "downscalers"
        else value
        for key, value in over.items()
    }


def flattened(table: Table, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting by its dotted name."""
    for key, value in table.items():
        if isinstance(value, dict) and key != "downscalers":
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read_toml(path: Path) -> Table:
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise PisrError(f"{path} is over 1 MB, so it is not a recipe; give a TOML file")
    if not (raw := path.read_bytes()):
        raise PisrError(f"{path} is empty; save it again, or leave out --recipe for the defaults")
    try:
        return tomllib.loads(raw.decode(json.detect_encoding(raw), "replace"))
    except (ValueError, RecursionError) as error:
        raise PisrError(f"{path} is not valid TOML: {error}; correct that line") from error


def read_request(source: str) -> Table:
    """What a user asks for by a recipe's name or file: their own settings, and any `base`."""
    if source in recipe_names():
        return {"base": source}
    if not Path(source).is_file():
        raise PisrError(f"{source} is not a recipe or a file; {suggestion(source, recipe_names())}")
    table = _read_toml(Path(source))
    if "base" in table and (base := table["base"]) not in recipe_names():
        raise PisrError(
            f"{source}: base {base} is unknown; {suggestion(str(base), recipe_names())}"
        )
    return table


def with_base(request: Table) -> Table:
    """A request's own settings, over those of its base recipe."""
    own = dict(request)
    if (base := own.pop("base", None)) is None:
        return own
    return merge(with_base(_read_toml(FOLDER / f"{base}.toml")), own)


def _complaint(problem: Any, defaults: Table) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = ["base", *defaults, *dict(flattened(defaults))]
        return f"{name} is not a setting; {suggestion(name, known)}"
    if problem["type"] == "value_error":
        return f"{name}: " * name.startswith("mix.") + str(problem["ctx"]["error"])
    return f"{name} = {problem['input']!r}: {problem['msg'].lower()}"


def make_recipe(*layers: Table, source: str = "recipe") -> Recipe:
    """The defaults, overridden by each layer of settings in turn."""
    table = defaults = Recipe().model_dump()
    for layer in layers:
        table = merge(table, layer)
    try:
        return Recipe.model_validate_json(json.dumps(table, default=str), strict=True)
    except ValidationError as error:
        complaints = (_complaint(problem, defaults) for problem in error.errors())
        raise PisrError(f"{source}: " + "\n  ".join(complaints)) from error
