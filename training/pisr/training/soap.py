"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH_STEPS = 20
_MAX_ROTATED_SIDE = 600  # the basis of a longer side costs more than it gains


class Soap(torch.optim.Optimizer):
    """For parameters of two or more dimensions, each seen as a matrix of (outputs, the rest)."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _direction(parameter.grad.flatten(1), self.state[parameter])
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                    parameter.add_(update.view(parameter.shape), alpha=-group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    sides = [side for side, size in enumerate(gradient.shape) if size <= _MAX_ROTATED_SIDE]
    if not state:
        state["step"] = torch.zeros(())
        state["mean"], state["square"] = torch.zeros_like(gradient), torch.zeros_like(gradient)
        for side in sides:
            state[f"basis{side}"] = torch.eye(gradient.shape[side], device=gradient.device)
            state[f"covariance{side}"] = torch.zeros_like(state[f"basis{side}"])
    step = int(state["step"].add_(1))

    for side in sides:
        rows = gradient.T if side else gradient
        covariance = state[f"covariance{side}"].addmm_(rows, rows.T, beta=_MEMORY)
        if step < _REFRESH_STEPS or step % _REFRESH_STEPS == 0:
            # One round of subspace iteration, with the strongest directions first.
            moved = covariance @ state[f"basis{side}"]
            order = (moved * state[f"basis{side}"]).sum(0).argsort(descending=True, stable=True)
            state["square"] = state["square"].index_select(side, order)
            basis = torch.linalg.qr(moved[:, order].cpu()).Q  # MPS has no QR
            state[f"basis{side}"] = basis.to(gradient.device).contiguous()

    def rotate(matrix: Tensor, back: bool = False) -> Tensor:
        for side in sides:
            basis = state[f"basis{side}"].T if back else state[f"basis{side}"]
            matrix = matrix @ basis if side else basis.T @ matrix
        return matrix

    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_(rotate(gradient).square_(), 1 - _MEMORY)
    unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
    ratio = rotate(state["mean"] * unbiased) / state["square"].sqrt().add_(1e-12)
    # A basis that has just turned can pair a large mean with a small square.
    return rotate(ratio.clamp_(-3, 3), back=True)
