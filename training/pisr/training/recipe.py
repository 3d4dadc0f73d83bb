"""Recipes: every setting of a training run, typed, layered from TOML and saved with the result."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pisr.runtime.errors import PisrError, suggestion

FOLDER = Path(__file__).with_name("recipes")
MAX_RECIPE_BYTES = 1 << 20

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
StageName = Literal["teacher", "student", "polish", "int8"]
STAGES: tuple[StageName, ...] = ("teacher", "student", "polish", "int8")
Table = dict[str, Any]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Network(_Settings):
    """The student. FSRCNN's shape is fixed, so it ignores `channels` and `kernels`."""

    family: Literal["plain", "fsrcnn"] = "plain"
    channels: int = Field(default=16, ge=1, le=256)
    kernels: tuple[Annotated[int, Field(ge=1, le=7)], ...] = (2,) * 8

    @model_validator(mode="after")
    def _has_a_centre(self) -> Self:
        if not 2 <= len(self.kernels) <= 40 or self.kernels[0] < 2:
            raise ValueError("kernels must list 2 to 40 sizes, and the first must be 2 or more")
        if sum(size - 1 for size in self.kernels) % 2:
            raise ValueError("even kernel sizes must come in pairs, or the picture would shift")
        return self


class Data(_Settings):
    degradation: Literal["bicubic", "mixed"] = "mixed"
    # Low-resolution pixels a side, less the context.
    patch_size: int = Field(default=32, ge=4, le=512)
    batch_size: int = Field(default=16, ge=1, le=4096)
    generated_share: Share = 0.04
    inverted_share: Share = 0.25
    shrunken_share: Share = 0.25
    studio_share: Share = 0.0


class Pisr(_Settings):
    """What the teacher is and how it teaches."""

    teacher: Literal["bottleneck", "no-bottleneck", "none"] = "bottleneck"
    encoder: Literal["light", "paper"] = "light"
    transfer: bool = True
    imitation_weight: Weight = 0.1
    distillation_weight: Weight = 1e-4
    likelihood: Literal["laplace", "gaussian", "l1"] = "laplace"


class Stage(_Settings):
    steps: int = Field(ge=0, le=100_000_000)
    learning_rate: float = Field(gt=0)
    final_learning_rate: Weight = 0.0


class Recipe(_Settings):
    scale: Literal[2, 3, 4] = 2
    seed: int = Field(default=0, ge=0, lt=2**32)
    init: str | None = None
    loss: Literal["rms", "l1"] = "rms"
    optimizer: Literal["soap", "adam"] = "soap"
    schedule: Literal["linear", "cosine"] = "linear"
    warmup_steps: int = Field(default=100, ge=0)
    weight_decay: Weight = 0.0
    precision: Literal["auto", "float32"] = "auto"
    validate_every: int = Field(default=2000, ge=1)
    network: Network = Network()
    data: Data = Data()
    pisr: Pisr = Pisr()
    teacher: Stage = Stage(steps=3000, learning_rate=5e-3, final_learning_rate=1e-3)
    student: Stage = Stage(steps=5000, learning_rate=5e-3, final_learning_rate=4e-3)
    polish: Stage = Stage(steps=40_000, learning_rate=4e-3)
    int8: Stage = Stage(steps=2000, learning_rate=2e-4)

    def stages(self) -> dict[StageName, Stage]:
        """The stages that have steps to take, in order."""
        return {
            name: stage
            for name in STAGES
            if (stage := getattr(self, name)).steps
            and (name != "teacher" or self.pisr.teacher != "none")
        }

    def inherited(self) -> Table:
        """What a run that starts from this one's model keeps, unless its own recipe differs."""
        kept = self.model_dump(include={"scale", "network"})
        return kept | {"data": {"degradation": self.data.degradation}}

    @model_validator(mode="after")
    def _trains_a_student(self) -> Self:
        if not self.stages().keys() - {"teacher"}:
            raise ValueError("no student would be trained; give student, polish or int8 some steps")
        return self


def recipe_names() -> list[str]:
    return sorted(path.relative_to(FOLDER).as_posix()[:-5] for path in FOLDER.rglob("*.toml"))


def _merge(under: Table, over: Table) -> Table:
    return under | {
        key: _merge(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }


def read_settings(source: str) -> Table:
    """The settings in a named recipe or a TOML file, over those of its `base` recipe."""
    path = FOLDER / f"{source}.toml" if source in recipe_names() else Path(source)
    if not path.is_file():
        raise PisrError(f"{source} is not a recipe or a file; {suggestion(source, recipe_names())}")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise PisrError(f"{path} is over 1 MB, so it is not a recipe; give a TOML file")
    if not (raw := path.read_bytes()):
        raise PisrError(f"{path} is empty; save it again, or leave out --recipe for the defaults")
    try:
        table = tomllib.loads(raw.decode(json.detect_encoding(raw), "replace"))
    except (ValueError, RecursionError) as error:
        raise PisrError(f"{path} is not valid TOML: {error}; correct that line") from error
    if (base := table.pop("base", None)) is None:
        return table
    if base not in recipe_names():
        raise PisrError(f"{path}: base {base} is unknown; {suggestion(str(base), recipe_names())}")
    return _merge(read_settings(base), table)


def _complaint(problem: Any, defaults: Table) -> str:
    place = problem["loc"]
    name = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        tables = {key: table for key, table in defaults.items() if isinstance(table, dict)}
        dotted = [f"{key}.{inner}" for key, table in tables.items() for inner in table]
        return f"{name} is not a setting; {suggestion(name, ['base', *defaults, *dotted])}"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return f"{name} = {problem['input']!r}: {problem['msg'].lower()}"


def make_recipe(*layers: Table, source: str = "recipe") -> Recipe:
    """The defaults, overridden by each layer of settings in turn."""
    table = defaults = Recipe().model_dump()
    for layer in layers:
        table = _merge(table, layer)
    try:
        return Recipe.model_validate_json(json.dumps(table, default=str), strict=True)
    except ValidationError as error:
        complaints = (_complaint(problem, defaults) for problem in error.errors())
        raise PisrError(f"{source}: " + "\n  ".join(complaints)) from error
