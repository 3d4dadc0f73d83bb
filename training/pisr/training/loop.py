"""One loop for every stage: teacher, distilled student, polish and int8 fine-tune."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from pisr.data.dataset import Dataset
from pisr.networks.checkpoint import Checkpoint, Tensors, restore, under
from pisr.networks.int8 import Int8Student
from pisr.networks.students import trim
from pisr.runtime.errors import PisrError
from pisr.training.batches import Batches
from pisr.training.hardware import Hardware
from pisr.training.objective import Objective
from pisr.training.recipe import Recipe, Stage, StageName
from pisr.training.run_folder import RunFolder, Score
from pisr.training.settling import settle
from pisr.training.soap import Soap
from pisr.training.warm_start import warm_start

_CALIBRATION_PATCHES = 512
_SETTLING_STEPS = 200
_COLLAPSE_DB = 10  # a fall this far below the stage's best score counts as divergence
_VECTOR_RATE = 0.3  # biases and slopes beside SOAP learn at this share of its rate


def learning_rate(recipe: Recipe, stage: Stage, step: int) -> float:
    done = step / stage.steps
    left = 1 - done if recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    rate = stage.final_learning_rate + left * (stage.learning_rate - stage.final_learning_rate)
    return rate * min(1, (step + 1) / (recipe.warmup_steps + 1))


def _optimizers(
    recipe: Recipe, parameters: list[nn.Parameter]
) -> dict[torch.optim.Optimizer, float]:
    """Each optimizer, with its share of the learning rate."""
    if recipe.optimizer == "adam":
        return {torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True): 1}
    return {
        Soap([p for p in parameters if p.ndim > 1], recipe.weight_decay): 1,
        torch.optim.Adam([p for p in parameters if p.ndim == 1], fused=True): _VECTOR_RATE,
    }


class Trainer:
    def __init__(self, recipe: Recipe, dataset: Dataset, out: Path, hardware: Hardware) -> None:
        if recipe.data.batch_size % hardware.processes:
            raise PisrError(
                f"data.batch_size {recipe.data.batch_size} cannot be shared between "
                f"{hardware.processes} processes; set it to a multiple of {hardware.processes}"
            )
        self.recipe, self.hardware, self.leads = recipe, hardware, hardware.rank == 0
        self.folder = RunFolder(out, recipe, dataset.fingerprint)
        self.saved, self.scores = hardware.from_first(
            self.folder.resume() if self.leads else ({}, [])
        )

        torch.manual_seed(recipe.seed)
        dtype = hardware.fast_dtype if recipe.precision == "auto" else torch.float32
        self.objective = objective = Objective(recipe, dtype)
        if self.saved:
            restore(objective, under("networks.", self.saved), self.folder.state_path)
        elif recipe.init is not None:
            source = Checkpoint.load(recipe.init).student
            for student in filter(None, (objective.student, objective.decoder)):
                warm_start(student, source, recipe.init)
        objective.to(hardware.device)
        self.batches = Batches(dataset, recipe, objective.margin, hardware.rank, hardware.processes)
        self.whole_batches = Batches(dataset, recipe, objective.margin)
        self.validation = self.batches.validation()

    def train(self) -> list[Score]:
        """Take whatever steps remain. Returns every validation score of the run."""
        previous = None
        for name, stage in self.recipe.stages().items():
            done = max((score.step for score in self.scores if score.stage == name), default=0)
            if done == 0:
                self._hand_over(previous, name)
            if done < stage.steps:
                self._run_stage(name, stage, done)
            previous = name
        self._publish()  # the last state may have been saved just before a kill
        return self.scores

    def _hand_over(self, previous: StageName | None, stage: StageName) -> None:
        objective = self.objective
        if previous == "teacher":
            objective.transfer_weights()
        if stage == "int8":
            steps = range(math.ceil(_CALIBRATION_PATCHES / self.recipe.data.batch_size))
            objective.int8 = Int8Student(objective.student)
            objective.int8.calibrate(
                self.whole_batches.at(stage, step)[0].to(self.hardware.device) for step in steps
            )

    def _run_stage(self, name: StageName, stage: Stage, done: int) -> None:
        parameters = self.objective.enter(name)
        optimizers = _optimizers(self.recipe, parameters)
        if done:
            self._restore_optimizers(list(optimizers))
        else:
            self._validate(name, 0)
        model: nn.Module = self.objective
        if self.hardware.processes > 1:
            model = DistributedDataParallel(model, find_unused_parameters=True)

        quiet = None if self.leads else True  # None: a bar only on a terminal
        with tqdm(desc=name, initial=done, total=stage.steps, unit="step", disable=quiet) as bar:
            for step in range(done + 1, stage.steps + 1):
                low, high = (x.to(self.hardware.device) for x in self.batches.at(name, step - 1))
                model(low, high).backward()
                gradients = [p.grad for p in parameters if p.grad is not None]
                if not nn.utils.get_total_norm(gradients) < 1e9:
                    raise self._diverged(name, step)
                for optimizer, share in optimizers.items():
                    rate = share * learning_rate(self.recipe, stage, step - 1)
                    optimizer.param_groups[0]["lr"] = rate
                    optimizer.step()
                    optimizer.zero_grad()
                bar.update()
                if name == "int8" and step == stage.steps and not self.objective.int8.residual:
                    settle(self.objective.int8, self._int8_loss, min(step, _SETTLING_STEPS))
                if step % self.recipe.validate_every == 0 or step == stage.steps:
                    score = f"validation {self._validate(name, step):.3f} dB"
                    self._save(list(optimizers))
                    bar.set_postfix_str(score)
                    if bar.disable and self.leads:
                        print(f"{name} {step}/{stage.steps}: {score}", flush=True)

    def _int8_loss(self, step: int) -> Tensor:
        """On the whole batch, so that every process reaches the same weights by itself."""
        batch = self.whole_batches.at("int8", step)
        return self.objective.forward(*(x.to(self.hardware.device) for x in batch))

    @torch.no_grad()
    def _validate(self, stage: StageName, step: int) -> float:
        self.objective.eval()
        total = 0.0
        for pair in self.validation:
            low, high = (x.to(self.hardware.device) for x in pair)
            levels = (self.objective.predict(low, high)[0].clamp(0, 1) * 255).round()
            error = trim(levels - self.objective.target(high) * 255, self.recipe.scale)
            total += float(10 * torch.log10(255**2 / error.square().mean().clamp(min=0.01)))
        self.objective.train()
        psnr_db = self.hardware.from_first(round(total / len(self.validation), 4))
        best = max((score.psnr_db for score in self.scores if score.stage == stage), default=0)
        if not psnr_db > best - _COLLAPSE_DB:
            raise self._diverged(stage, step)
        self.scores.append(Score(stage, step, psnr_db))
        return psnr_db

    def _diverged(self, stage: StageName, step: int) -> PisrError:
        path = self.folder.model_path
        kept = f" {path} holds the last good weights." if path.exists() else ""
        return PisrError(
            f"the {stage} stage diverged at step {step}.{kept} "
            f"Lower {stage}.learning_rate and train into a new folder"
        )

    def _restore_optimizers(self, optimizers: list[torch.optim.Optimizer]) -> None:
        for number, optimizer in enumerate(optimizers):
            state: dict[int, Tensors] = {}
            for key, value in under(f"optimizer{number}.", self.saved).items():
                index, field = key.split(".")
                state.setdefault(int(index), {})[field] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    def _save(self, optimizers: list[torch.optim.Optimizer]) -> None:
        if not self.leads:
            return
        tensors = self.objective.state_dict(prefix="networks.")
        for number, optimizer in enumerate(optimizers):
            for index, fields in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}.{index}.{key}": v for key, v in fields.items()}
        self.folder.save_state(tensors, self.scores)
        self._publish()

    def _publish(self) -> None:
        if not self.leads:
            return
        stage = self.scores[-1].stage
        if stage != "teacher":
            int8 = self.objective.int8 if stage == "int8" else None
            Checkpoint(self.recipe, self.objective.student, int8).save(self.folder.model_path)
        self.folder.save_curve(self.scores)
