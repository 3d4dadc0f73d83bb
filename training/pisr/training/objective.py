"""The networks of a run, and what each stage asks of them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pisr.networks.int8 import Int8Student
from pisr.networks.students import Student, make_student, trim
from pisr.training.recipe import Recipe, StageName
from pisr.training.teachers import BottleneckTeacher, Estimator, NoBottleneckTeacher


class Objective(nn.Module):
    """Maps a batch, low and high resolution with their context, to the current stage's loss."""

    def __init__(self, recipe: Recipe, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.recipe, self.dtype = recipe, dtype
        self.stage: StageName = "student"
        self.student = make_student(recipe.network, recipe.scale)
        self.margin = self.student.margin
        self.int8 = Int8Student(self.student)
        self.teacher: BottleneckTeacher | NoBottleneckTeacher | None = None
        if "teacher" in recipe.stages():
            bottleneck = recipe.pisr.teacher == "bottleneck"
            self.teacher = (BottleneckTeacher if bottleneck else NoBottleneckTeacher)(recipe)
            channels = self.student.layers()[-1].weight.shape[1]
            self.estimator = Estimator(channels, recipe.pisr.likelihood)

    @property
    def decoder(self) -> Student | None:
        return self.teacher.decoder if isinstance(self.teacher, BottleneckTeacher) else None

    @property
    def distilling(self) -> bool:
        has_lessons = self.teacher is not None and self.recipe.pisr.distillation_weight > 0
        return self.stage == "student" and has_lessons

    def enter(self, stage: StageName) -> list[nn.Parameter]:
        """Switch to a stage. Returns the parameters that it trains, and freezes the rest."""
        self.stage = stage
        self.requires_grad_(False)
        self.get_submodule("student" if stage == "polish" else stage).requires_grad_()
        if self.distilling:
            self.estimator.requires_grad_()
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def transfer_weights(self) -> None:
        if self.decoder is not None and self.recipe.pisr.transfer:
            self.student.load_state_dict(self.decoder.state_dict())

    def predict(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The picture from the network in training, and the loss beyond reconstruction."""
        settings, extra = self.recipe.pisr, low.new_zeros(())
        dtype = self.dtype if self.training else torch.float32
        if self.stage == "int8":
            return self.int8.forward(low)[0], extra
        if self.stage == "teacher":
            assert self.teacher is not None
            picture, _, compact = self.teacher.forward(high, dtype)
            if compact is not None:
                extra = settings.imitation_weight * F.l1_loss(compact, low)
            return picture, extra
        picture, features = self.student.forward(low, dtype)
        if self.distilling and self.training:
            assert self.teacher is not None
            lesson = self.teacher.forward(high, dtype)[1]
            extra = settings.distillation_weight * self.estimator(features.float(), lesson.float())
        return picture, extra

    def target(self, high: Tensor) -> Tensor:
        return trim(high, self.margin * self.recipe.scale)

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        picture, extra = self.predict(low, high)
        error = picture - self.target(high)
        if self.recipe.loss == "l1":
            return error.abs().mean() + extra
        # The mean of each patch's RMS error lies between L1 and PSNR's own weighting.
        return (error.square().mean((1, 2, 3)) + 1e-7).sqrt().mean() + extra
