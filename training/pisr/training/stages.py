"""The networks of a run, and its stages: what each starts from, what it trains and its loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pisr.networks import residual
from pisr.networks.graph import convs, crop, halo, run
from pisr.networks.int8 import Int8Student
from pisr.networks.quantization import quantized
from pisr.networks.students import make_student
from pisr.training.recipe import Recipe, Schedule
from pisr.training.soap import Soap
from pisr.training.teachers import BottleneckTeacher, DistillationLoss, NoBottleneckTeacher

Optimizers = dict[torch.optim.Optimizer, float]  # each with its share of the learning rate
Inputs = Callable[[int], Sequence[Tensor]]  # batches of at least so many low-resolution patches

_CALIBRATION_PATCHES = 512
_BIAS_STEPS, _BIAS_WARMUP_STEPS, _BIAS_RATE = 200, 9, 3e-4
_VECTOR_RATE = 0.3  # biases and slopes beside SOAP learn at this share of its rate


class Networks(nn.Module):
    """Resume files hold these attributes by name, and optimizer state by parameter position."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.student = make_student(recipe.spec)
        graph = self.student.graph()
        self.halo, self.is_residual = halo(graph), residual.is_residual(graph)
        self.int8: Int8Student | None = None
        self.teacher: BottleneckTeacher | NoBottleneckTeacher | None = None
        if recipe.has_teacher:
            bottleneck = recipe.pisr.teacher == "bottleneck"
            self.teacher = (BottleneckTeacher if bottleneck else NoBottleneckTeacher)(recipe)
            width = convs(graph)["tail"].weight.shape[1]
            self.estimator = DistillationLoss(width, recipe.pisr.likelihood)
        self._transfers = recipe.pisr.transfer

    def transfer_weights(self) -> None:
        """Start the student from the teacher's decoder."""
        if self._transfers and isinstance(self.teacher, BottleneckTeacher):
            self.student.load_state_dict(self.teacher.decoder.state_dict())


class Stage(ABC):
    name: str
    stream: int  # seeds its batches; unfinished runs depend on it

    def __init__(self, recipe: Recipe, networks: Networks, dtype: torch.dtype) -> None:
        self.recipe, self.networks = recipe, networks
        # Where the image itself passes through every layer, bfloat16 would round it.
        self.dtype = dtype if networks.is_residual else torch.float32
        self.validate_every = recipe.validate_every

    @property
    def schedule(self) -> Schedule:
        schedule: Schedule = getattr(self.recipe, self.name)
        return schedule

    def start(self, inputs: Inputs) -> None:  # noqa: B027
        """Prepare the networks for the first step."""

    def finish(self) -> None:  # noqa: B027
        """Leave the result in the networks, after the last step."""

    @abstractmethod
    def parameters(self) -> list[Tensor]: ...

    @abstractmethod
    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        """The image from the network in training, and any loss beyond reconstruction."""

    def loss(self, low: Tensor, high: Tensor) -> Tensor:
        """`low` and `high` both come with the halo."""
        image, extra = self.predict(low, high, self.dtype)
        error = image - crop(high, self.networks.halo * self.recipe.scale)
        chroma_weight, colours = self.recipe.chroma_weight, error.shape[1]
        if colours == 3:
            root = chroma_weight if self.recipe.loss == "l1" else chroma_weight**0.5
            weighted = residual.RGB_TO_YCC * torch.tensor([[1], [root], [root]])
            error = error.movedim(1, 3) @ weighted.T.to(error)
        if self.recipe.loss == "l1":
            return error.abs().mean() * colours + extra
        # The mean of each patch's RMS error lies between L1 and PSNR's own weighting.
        return (error.square().mean((1, 2, 3)) * colours + 1e-7).sqrt().mean() + extra

    def optimizers(self) -> Optimizers:
        parameters, decay = self.parameters(), self.recipe.weight_decay
        if self.recipe.optimizer == "adam":
            return {torch.optim.AdamW(parameters, weight_decay=decay, fused=True): 1}
        return {
            Soap([p for p in parameters if p.ndim > 1], decay): 1,
            torch.optim.Adam([p for p in parameters if p.ndim == 1], fused=True): _VECTOR_RATE,
        }

    def learning_rate(self, step: int) -> float:
        recipe = self.recipe
        return _learning_rate(self.schedule, step, recipe.warmup_steps, recipe.schedule == "cosine")


def _learning_rate(schedule: Schedule, step: int, warmup_steps: int, cosine: bool) -> float:
    done = step / schedule.steps
    left = (1 + math.cos(math.pi * done)) / 2 if cosine else 1 - done
    final = schedule.final_learning_rate
    return (final + left * (schedule.learning_rate - final)) * min(
        1, (step + 1) / (warmup_steps + 1)
    )


class TeacherStage(Stage):
    name, stream = "teacher", 0

    def parameters(self) -> list[Tensor]:
        assert self.networks.teacher is not None
        return list(self.networks.teacher.parameters())

    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        assert self.networks.teacher is not None
        image, _, compact = self.networks.teacher.forward(high, dtype)
        imitation = 0.0 if compact is None else F.l1_loss(compact, low)
        return image, self.recipe.pisr.imitation_weight * imitation


class PolishStage(Stage):
    """The student alone."""

    name, stream = "polish", 2

    def parameters(self) -> list[Tensor]:
        return list(self.networks.student.parameters())

    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        return run(self.networks.student.graph(), low, dtype)["output"], 0.0


class StudentStage(PolishStage):
    """The student, with the distillation loss if there is a teacher."""

    name, stream = "student", 1

    @property
    def _distills(self) -> bool:
        return self.networks.teacher is not None and self.recipe.pisr.distillation_weight > 0

    def parameters(self) -> list[Tensor]:
        estimator = self.networks.estimator.parameters() if self._distills else ()
        return [*super().parameters(), *estimator]

    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        graph = self.networks.student.graph()
        values = run(graph, low, dtype)
        if not self._distills or not torch.is_grad_enabled():
            return values["output"], 0.0
        assert self.networks.teacher is not None
        with torch.no_grad():
            teacher_features = self.networks.teacher.forward(high, dtype).features
        loss = self.networks.estimator(values[graph["tail"].x].float(), teacher_features.float())
        return values["output"], self.recipe.pisr.distillation_weight * loss


class Int8Stage(Stage):
    """Quantization-aware training."""

    name, stream = "int8", 3

    @property
    def int8(self) -> Int8Student:
        assert self.networks.int8 is not None
        return self.networks.int8

    def start(self, inputs: Inputs) -> None:
        batches = inputs(_CALIBRATION_PATCHES)
        self.networks.int8 = Int8Student(self.networks.student, batches, self.recipe.clipped_share)

    def parameters(self) -> list[Tensor]:
        return list(self.int8.parameters())

    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        return run(self.int8.graph(), low)["output"], 0.0


class BiasStage(Int8Stage):
    """Fix the integer weights, and tune the biases and each channel's quantization scale.

    Straight-through training leaves weights flipping between two integers. Where the image itself
    passes through the layers, as in FSRCNN, each flip is an error of brightness.
    """

    name = "bias"

    @property
    def schedule(self) -> Schedule:
        return Schedule(steps=min(self.recipe.int8.steps, _BIAS_STEPS), learning_rate=_BIAS_RATE)

    def start(self, inputs: Inputs) -> None:
        self._fixed = [op.weight.detach() for op in convs(self.int8.graph()).values()]
        self._gains = [w.new_ones(len(w), 1, 1, 1, requires_grad=True) for w in self._fixed]
        self.validate_every = _BIAS_STEPS  # the gains are not saved, so the stage is done whole

    def _weights(self) -> list[Tensor]:
        return [weight * gain for weight, gain in zip(self._fixed, self._gains, strict=True)]

    @torch.no_grad()
    def finish(self) -> None:
        for weight, tuned in zip(self.int8.weights, self._weights(), strict=True):
            weight.copy_(tuned)

    def parameters(self) -> list[Tensor]:
        return [*self._gains, *self.int8.biases]

    def predict(
        self, low: Tensor, high: Tensor, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor | float]:
        return run(quantized(self.int8.unrounded_graph(self._weights())), low)["output"], 0.0

    def optimizers(self) -> Optimizers:
        return {torch.optim.Adam(self.parameters(), betas=(0.9, 0.99)): 1}

    def learning_rate(self, step: int) -> float:
        return _learning_rate(self.schedule, step, _BIAS_WARMUP_STEPS, cosine=False)


def make_stages(recipe: Recipe, networks: Networks, dtype: torch.dtype) -> list[Stage]:
    """The stages that have steps to take, in order."""
    kinds: list[type[Stage]] = [TeacherStage] if recipe.has_teacher else []
    kinds += [StudentStage, PolishStage, Int8Stage] + ([] if networks.is_residual else [BiasStage])
    stages = (kind(recipe, networks, dtype) for kind in kinds)
    return [stage for stage in stages if stage.schedule.steps]
