"""Teachers, which see the high-resolution picture, and the estimator that carries their lessons."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pisr.networks.students import make_student, trim
from pisr.training.recipe import Recipe


class LightEncoder(nn.Module):
    """An area shrink plus a learned correction, worked out at low resolution."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        last = nn.Conv2d(16, 1, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        first = nn.Conv2d(scale**2, 16, 3, padding=1, padding_mode="replicate")
        self.correction = nn.Sequential(
            first, nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), last
        )

    def forward(self, high: Tensor) -> Tensor:
        phases = F.pixel_unshuffle(high, self.scale).contiguous(memory_format=torch.channels_last)
        correction: Tensor = self.correction(4 * phases - 2)
        return phases.mean(1, keepdim=True) + correction / 4


def paper_encoder(scale: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 56, 5, padding=2),
        nn.PReLU(56),
        nn.Conv2d(56, 56, 5, stride=scale, padding=2),
        nn.PReLU(56),
        nn.Conv2d(56, 12, 3, padding=1),
        nn.PReLU(12),
        nn.Conv2d(12, 1, 3, padding=1),
    )


class BottleneckTeacher(nn.Module):
    """Squeezes a picture to one low-resolution plane, and rebuilds it with a student's layers."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        light = recipe.pisr.encoder == "light"
        self.encoder = LightEncoder(recipe.scale) if light else paper_encoder(recipe.scale)
        self.decoder = make_student(recipe.network, recipe.scale)

    def forward(self, high: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor | None]:
        """The rebuilt picture and its features, both shaped as a student's, and the plane."""
        compact = self.encoder(high)
        return *self.decoder.forward(compact, dtype), compact


class NoBottleneckTeacher(nn.Module):
    """A student's layers without upsampling, which only have to copy the picture."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        student = make_student(recipe.network, recipe.scale)
        self.scale, self.margin, self.tail_size = (
            recipe.scale,
            student.margin,
            student.layers()[-1].size,
        )
        self.copier = make_student(recipe.network, 1, residual=False)

    def forward(self, high: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor | None]:
        copy, features = self.copier.forward(high, dtype)
        rows, columns = (side // self.scale - 2 * self.margin for side in high.shape[-2:])
        copy = trim(copy, (copy.shape[-1] - columns * self.scale) // 2)
        size = (rows + self.tail_size - 1, columns + self.tail_size - 1)
        features = trim(features, max(features.shape[-1] - size[1] * self.scale, 0) // 2)
        return copy, F.adaptive_avg_pool2d(features, size), None


class Estimator(nn.Module):
    """The variational distillation loss: how unlikely the teacher's features are, given ours."""

    def __init__(self, channels: int, likelihood: str) -> None:
        super().__init__()
        self.likelihood = likelihood
        self.location, self.spread = (
            nn.Sequential(
                nn.Conv2d(channels, channels, 1), nn.PReLU(), nn.Conv2d(channels, channels, 1)
            )
            for _ in range(2)
        )

    def forward(self, student: Tensor, teacher: Tensor) -> Tensor:
        if self.likelihood == "l1":
            return F.l1_loss(student, teacher)
        error: Tensor = teacher - self.location(student)
        spread = 0.1 * F.softplus(self.spread(student)) + 1e-8
        if self.likelihood == "gaussian":
            return (spread.log() + (error / spread).square() / 2).mean()
        return (spread.log() + error.abs() / spread).mean()
