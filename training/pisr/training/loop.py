"""One loop for every stage."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from pisr.data.dataset import Dataset
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint, Tensors, restore, under
from pisr.networks.graph import alignment, upscale
from pisr.networks.int8 import Int8Student
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress, Update
from pisr.training import sheets
from pisr.training.batches import Batches
from pisr.training.hardware import Hardware
from pisr.training.run_folder import RunFolder, RunState, Score
from pisr.training.stages import Int8Stage, Networks, Stage, TeacherStage, make_stages
from pisr.training.teachers import BottleneckTeacher
from pisr.training.validation import Validation
from pisr.training.warm_start import warm_start

_COLLAPSE_DB = 10  # a fall this far below the stage's best score counts as divergence
_SAMPLES = 8


class Trainer:
    """Takes the steps that `state` has yet to take, and keeps it and `folder` up to date."""

    def __init__(
        self,
        state: RunState,
        dataset: Dataset,
        folder: RunFolder,
        hardware: Hardware,
        workers: int,
        progress: Progress,
    ) -> None:
        self.state, self.folder, self.hardware = state, folder, hardware
        self._workers, self._progress, self._leads = workers, progress, hardware.rank == 0
        self.recipe = recipe = state.recipe
        torch.default_generator.manual_seed(recipe.seed)
        self.networks = Networks(recipe)
        dtype = hardware.fast_dtype if recipe.precision == "auto" else torch.float32
        self.stages = make_stages(recipe, self.networks, dtype)

        multiple = alignment(self.networks.student.graph())
        side = math.ceil(recipe.patch_size / multiple) * multiple + 2 * self.networks.halo
        slots = range(recipe.data.batch_size)
        self._whole = Batches(dataset.source, side, slots, recipe.seed, recipe.data.grey_share)
        self._batches = replace(self._whole, slots=slots[hardware.rank :: hardware.processes])
        self.validation = Validation(dataset.validation, recipe.scale, multiple, hardware.device)
        self.networks.to(hardware.device)
        if state.scores:
            self._restore_networks()

    def start_from(self, start: Checkpoint, name: str) -> None:
        teacher = self.networks.teacher
        decoders = [teacher.decoder] if isinstance(teacher, BottleneckTeacher) else []
        for student in (self.networks.student, *decoders):
            warm_start(student, start.student, name)
        if start.spec.scale == self.recipe.scale:
            graph = graph_for(start.int8 or start.student, self.recipe.network.input)
            outputs = self.validation.outputs(lambda low, _: upscale(graph, low.cpu()), halo=0)
            self.state.start_db = self.validation.psnr_db(outputs)

    def _restore_networks(self) -> None:
        saved, path = under("networks.", self.state.tensors), self.folder.state_path
        int8 = under("int8.", saved)
        restore(self.networks, {k: v for k, v in saved.items() if not k.startswith("int8.")}, path)
        if isinstance(self._last_stage(), Int8Stage):
            self.networks.int8 = Int8Student(self.networks.student)
            restore(self.networks.int8, int8, path)

    def _last_stage(self) -> Stage:
        return next(stage for stage in self.stages if stage.name == self.state.scores[-1].stage)

    def train(self) -> None:
        if self._leads:
            first = self.stages[0].stream
            lows, highs = zip(
                *(self._whole.pair(first, n, 0) for n in range(_SAMPLES)), strict=True
            )
            sheets.save_sheet(self.folder.samples_path, {"input": lows, "target": highs})
        for previous, stage in zip([None, *self.stages], self.stages, strict=False):
            done = max((s.step for s in self.state.scores if s.stage == stage.name), default=0)
            if done == 0:
                if isinstance(previous, TeacherStage):
                    self.networks.transfer_weights()
                stage.start(partial(self._inputs, stage))
            if done < stage.schedule.steps:
                self._run_stage(stage, done)
        self._publish()  # the last state may have been saved just before a kill

    def _inputs(self, stage: Stage, patches: int) -> list[Tensor]:
        """From whole batches, so that every process sees the same."""
        steps = range(math.ceil(patches / self.recipe.data.batch_size))
        return [low for low, _ in self._whole.for_steps(stage.stream, steps, self.hardware.device)]

    def _run_stage(self, stage: Stage, done: int) -> None:
        parameters, optimizers, steps = stage.parameters(), stage.optimizers(), stage.schedule.steps
        if done:
            self._restore_optimizers(list(optimizers))
        else:
            self._validate(stage, 0)
        device = self.hardware.device
        batches = self._batches.for_steps(stage.stream, range(done, steps), device, self._workers)
        for step, batch in enumerate(batches, done + 1):
            stage.loss(*batch).backward(inputs=parameters)
            gradients = [p.grad for p in parameters if p.grad is not None]
            self.hardware.average(gradients)
            if not nn.utils.get_total_norm(gradients) < 1e9:
                raise self._diverged(stage, step)
            for optimizer, share in optimizers.items():
                optimizer.param_groups[0]["lr"] = share * stage.learning_rate(step - 1)
                optimizer.step()
                optimizer.zero_grad()
            note = ""
            if step == steps:
                stage.finish()
            if step == steps or step % stage.validate_every == 0:
                outputs = self._validate(stage, step)
                self._save(stage, list(optimizers), outputs)
                note = f"validation {self.state.scores[-1].psnr_db:.3f} dB"
            self._progress(Update(stage.name, step, steps, note))

    def _validate(self, stage: Stage, step: int) -> list[Pixels]:
        outputs = self.validation.outputs(
            lambda low, high: stage.predict(low, high, torch.float32)[0], self.networks.halo
        )
        psnr_db = self.hardware.from_first(self.validation.psnr_db(outputs))
        best = max((s.psnr_db for s in self.state.scores if s.stage == stage.name), default=0)
        if not psnr_db > best - _COLLAPSE_DB:
            raise self._diverged(stage, step)
        self.state.scores.append(Score(stage.name, step, psnr_db))
        return outputs

    def _diverged(self, stage: Stage, step: int) -> PisrError:
        path = self.folder.model_path
        kept = f" {path} holds the last good weights." if path.exists() else ""
        setting = "int8" if isinstance(stage, Int8Stage) else stage.name
        return PisrError(
            f"the {stage.name} stage diverged at step {step}.{kept} "
            f"Lower {setting}.learning_rate and train into a new folder"
        )

    def _restore_optimizers(self, optimizers: list[torch.optim.Optimizer]) -> None:
        for number, optimizer in enumerate(optimizers):
            saved: dict[int, Tensors] = {}
            for key, value in under(f"optimizer{number}.", self.state.tensors).items():
                index, field = key.split(".")
                saved.setdefault(int(index), {})[field] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})

    def _save(
        self, stage: Stage, optimizers: list[torch.optim.Optimizer], outputs: list[Pixels]
    ) -> None:
        if not self._leads:
            return
        tensors = self.networks.state_dict(prefix="networks.")
        for number, optimizer in enumerate(optimizers):
            for index, fields in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}.{index}.{key}": v for key, v in fields.items()}
        self.folder.save_state(replace(self.state, tensors=tensors))
        self._publish()
        targets = [pair.high for pair in self.validation.pairs]
        rows = {"bicubic": self.validation.bicubic, stage.name: outputs, "target": targets}
        sheets.save_sheet(self.folder.comparison_path, rows)

    def _publish(self) -> None:
        if not self._leads:
            return
        scores, networks, recipe = self.state.scores, self.networks, self.recipe
        if not isinstance(self._last_stage(), TeacherStage):
            model = Checkpoint(
                networks.student, networks.int8, recipe.model_dump(), recipe.research_only
            )
            model.save(self.folder.model_path)
        self.folder.save_scores(scores)
        curves, start = {}, 0
        for stage in self.stages:
            own = (s for s in scores if s.stage == stage.name and s.step)
            curves[stage.name] = [(start + s.step, s.psnr_db) for s in own]
            start += stage.schedule.steps
        sheets.save_curve(self.folder.curve_path, curves, start)
