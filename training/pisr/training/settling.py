"""End an int8 fine-tune by fixing the integer weights and tuning only what stays continuous.

Straight-through training leaves weights flipping between two integers. Where the picture itself
passes through the layers, as in FSRCNN, each flip is an error of brightness.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from pisr.networks.int8 import Int8Student

_LEARNING_RATE, _WARMUP_STEPS = 3e-4, 10


def settle(student: Int8Student, loss_at: Callable[[int], Tensor], steps: int) -> None:
    """Tune the biases, and a gain for each output channel, which moves only its weights' step."""
    fixed = [layer.weight.detach() for layer in student.layers()]
    gains = [weight.new_ones(len(weight), 1, 1, 1) for weight in fixed]
    parts = list(zip(student.weights, fixed, gains, strict=True))
    optimizer = torch.optim.Adam([*gains, *student.biases], betas=(0.9, 0.99))
    for step in range(steps):
        loss_at(step).backward()
        for weight, direction, gain in parts:
            gain.grad = (weight.grad * direction).sum((1, 2, 3), keepdim=True)
        share = (1 - step / steps) * min(1, (step + 1) / _WARMUP_STEPS)
        optimizer.param_groups[0]["lr"] = share * _LEARNING_RATE
        optimizer.step()
        student.zero_grad()
        for weight, direction, gain in parts:
            weight.detach().copy_(direction * gain)
