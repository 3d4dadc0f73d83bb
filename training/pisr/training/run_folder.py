"""A run's folder: the model so far, what is needed to resume, and the validation curve."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from pisr.networks import checkpoint
from pisr.runtime.atomic import atomic_path, write_atomically
from pisr.runtime.errors import PisrError
from pisr.training.recipe import Recipe, StageName

STATE_FILE = "resume.safetensors"


class Score(NamedTuple):
    stage: StageName
    step: int
    psnr_db: float


@dataclass(frozen=True)
class RunFolder:
    path: Path
    recipe: Recipe
    fingerprint: int  # of the training pictures

    @property
    def model_path(self) -> Path:
        return self.path / checkpoint.MODEL_FILE

    @property
    def state_path(self) -> Path:
        return self.path / STATE_FILE

    def resume(self) -> tuple[checkpoint.Tensors, list[Score]]:
        """The saved tensors and scores; the last score says where the run stands."""
        way_out = "repeat the first command to resume, or give a new --out folder"
        if not self.state_path.exists():
            if self.model_path.exists():
                raise PisrError(f"{self.model_path} would be overwritten; give a new --out folder")
            return {}, []
        tensors, recipe, header = checkpoint.read_tensors(self.state_path)
        if changed := [key for key, value in recipe if value != getattr(self.recipe, key)]:
            raise PisrError(f"{self.path} holds a run with another {changed[0]} setting; {way_out}")
        if header.get("fingerprint") != self.fingerprint:
            raise PisrError(f"{self.path} holds a run on other pictures; {way_out}")
        return tensors, [Score(*score) for score in header["scores"]]

    def save_state(self, tensors: checkpoint.Tensors, scores: list[Score]) -> None:
        checkpoint.write_tensors(
            self.state_path, tensors, self.recipe, fingerprint=self.fingerprint, scores=scores
        )

    def save_curve(self, scores: list[Score]) -> None:
        table = io.StringIO()
        csv.writer(table).writerows([Score._fields, *scores])
        write_atomically(self.path / "curve.csv", table.getvalue().encode())

        figure = Figure(figsize=(7, 4), layout="constrained")
        axes, start = figure.subplots(), 0
        for name, stage in self.recipe.stages().items():
            points = [(start + s.step, s.psnr_db) for s in scores if s.stage == name and s.step]
            axes.plot([step for step, _ in points], [db for _, db in points], ".-", label=name)
            start += stage.steps
        axes.set(xlabel="step", ylabel="validation PSNR (dB)", xlim=(0, start * 1.02))
        axes.grid(alpha=0.3)
        axes.legend()
        with atomic_path(self.path / "curve.png") as partial:
            figure.savefig(partial)
