"""PISR's teachers, which see the high-resolution image, and the feature distillation loss."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pisr.networks import residual
from pisr.networks.graph import crop, geometry, halo, run
from pisr.networks.students import Residual, make_student
from pisr.training.recipe import Recipe


class TeacherOutput(NamedTuple):
    image: Tensor
    features: Tensor  # shaped as those that enter the student's tail
    compact: Tensor | None  # the bottleneck, of the low-resolution image's size


class LightEncoder(nn.Module):
    """An area shrink plus a learned correction, worked out at low resolution."""

    def __init__(self, scale: int, channels: int) -> None:
        super().__init__()
        self.scale = scale
        last = nn.Conv2d(16, channels, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        first = nn.Conv2d(channels * scale**2, 16, 3, padding=1, padding_mode="replicate")
        self.correction = nn.Sequential(
            first, nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), last
        )

    def forward(self, high: Tensor) -> Tensor:
        phases = F.pixel_unshuffle(high, self.scale).contiguous(memory_format=torch.channels_last)
        correction: Tensor = self.correction(4 * phases - 2)
        return torch.unflatten(phases, 1, (-1, self.scale**2)).mean(2) + correction / 4


def paper_encoder(scale: int, channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 56, 5, padding=2),
        nn.PReLU(56),
        nn.Conv2d(56, 56, 5, stride=scale, padding=2),
        nn.PReLU(56),
        nn.Conv2d(56, 12, 3, padding=1),
        nn.PReLU(12),
        nn.Conv2d(12, channels, 3, padding=1),
    )


class BottleneckTeacher(nn.Module):
    """Squeezes an image to the low resolution, and rebuilds it with a student's layers."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        encoder = LightEncoder if recipe.pisr.encoder == "light" else paper_encoder
        self.encoder = encoder(recipe.scale, recipe.network.image_channels)
        self.decoder = make_student(recipe.spec)

    def forward(self, high: Tensor, dtype: torch.dtype) -> TeacherOutput:
        compact, graph = self.encoder(high), self.decoder.graph()
        values = run(graph, compact, dtype)
        return TeacherOutput(values["output"], values[graph["tail"].x], compact)


class NoBottleneckTeacher(nn.Module):
    """A student's layers without upsampling, which only have to copy the image."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        student = make_student(recipe.spec).graph()
        resolution, lost = geometry(student)[student["tail"].x]
        self._pool, self._features_lost = int(recipe.scale / resolution), int(lost)
        self._halo = halo(student) * recipe.scale
        self.copier = make_student(recipe.spec.model_copy(update={"scale": 1}))

    def forward(self, high: Tensor, dtype: torch.dtype) -> TeacherOutput:
        if isinstance(self.copier, Residual):  # a skip would do the copying for it
            graph = residual.with_ends(self.copier.correction(differences=False), 1)
        else:
            graph = self.copier.graph()
        values, pool = run(graph, high, dtype), self._pool
        features = values[graph["tail"].x]
        surplus = features.shape[-1] - high.shape[-1] + self._features_lost * pool
        features = F.avg_pool2d(crop(features, surplus // 2), pool + surplus % 2, pool)
        return TeacherOutput(
            crop(values["output"].float(), self._halo - halo(graph)), features, None
        )


class DistillationLoss(nn.Module):
    """The negative log-likelihood of the teacher's features, given the student's."""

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
