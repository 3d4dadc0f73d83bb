"""A run's folder: the model so far, what is needed to resume, and the validation curve."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pisr.networks import checkpoint
from pisr.networks.checkpoint import Header, Tensors
from pisr.runtime.atomic import write_atomically
from pisr.runtime.errors import PisrError
from pisr.training.recipe import Recipe, Table, make_recipe, merge

_FORMAT_1_MIX = {
    "downscalers": {
        "bicubic": 0.52,
        "area": 0.22,
        "aliased": 0.16,
        "lanczos": 0.06,
        "bilinear": 0.04,
    },
    "blur": {"share": 0.05, "range": [0.15, 0.35]},
    "noise": {"share": 0.05, "range": [0.5, 3]},
    "jpeg": {"share": 0.33, "range": [40, 97]},
    "h264": {"share": 0.07, "range": [20, 34]},
}


class Score(NamedTuple):
    stage: str
    step: int
    psnr_db: float


@dataclass
class RunState:
    """All that a run needs to carry on. The last score says where it stands."""

    recipe: Recipe
    request: Table | None  # the user's own settings; format 1 does not have them
    fingerprint: int | None = None  # of the training data
    start_db: float | None = None  # the starting model's validation score
    scores: list[Score] = field(default_factory=list)
    tensors: Tensors = field(default_factory=dict)


def _upgrade_format_1(header: Header) -> Header:
    """Format 1 had a fixed mix, read no video, and tuned FSRCNN's biases within its int8 stage."""
    recipe, scores = header["recipe"], header["scores"]
    added = {"mix": _FORMAT_1_MIX, "data": {"video_frames": 0}, "network": {"input": "luma"}}
    added["research_only"] = checkpoint.from_research_model(recipe)
    stage, step, psnr_db = scores[-1]
    if (recipe["network"]["family"], stage, step) == ("fsrcnn", "int8", recipe["int8"]["steps"]):
        scores = [*scores, ("bias", min(step, 200), psnr_db)]
    upgraded = {"recipe": merge(recipe, added), "scores": scores, "request": None, "start_db": None}
    return header | upgraded


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model_path = path / checkpoint.MODEL_FILE
        self.state_path = path / "resume.safetensors"
        self.curve_path = path / "curve.png"
        self.samples_path = path / "samples.png"
        self.comparison_path = path / "before-after.png"
        self.cache_path = path / "pisr-cache"

    def load_state(self) -> RunState | None:
        if not self.state_path.exists():
            if self.model_path.exists():
                raise PisrError(f"{self.model_path} would be overwritten; give a new --out folder")
            return None
        tensors, header = checkpoint.read_tensors(self.state_path)
        try:
            if header["format_version"] == 1:
                header = _upgrade_format_1(header)
            recipe = make_recipe(header["recipe"], source=str(self.state_path))
            scores = [Score(*score) for score in header["scores"]]
            notes = {key: header[key] for key in ("request", "fingerprint", "start_db")}
            return RunState(recipe, scores=scores, tensors=tensors, **notes)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise checkpoint.damaged(self.state_path, "its metadata describes no run") from error

    def save_state(self, state: RunState) -> None:
        header = vars(state) | {"recipe": state.recipe.model_dump()}
        checkpoint.write_tensors(self.state_path, header.pop("tensors"), **header)

    def save_scores(self, scores: list[Score]) -> None:
        table = io.StringIO()
        csv.writer(table).writerows([Score._fields, *scores])
        write_atomically(self.path / "curve.csv", table.getvalue().encode())

    def other_run(self, difference: str) -> PisrError:
        return PisrError(
            f"{self.path} holds a run {difference}; repeat the first command to resume, or give a "
            "new --out folder"
        )
