"""Start a student from a trained one, which may be shallower or have another scale."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.runtime.errors import PisrError
from pisr.training.students import Plain, Student, centres

_NOISE = 0.04  # of a new layer's random start, so that its channels can part ways


def _rescaled_tail(weight: Tensor, old_scale: int, new_scale: int) -> Tensor:
    """Interpolate the kernels, one for each output phase, to a finer or coarser grid."""
    grid = weight.flatten(1).T.reshape(1, -1, old_scale, old_scale)
    grid = F.interpolate(grid, size=(new_scale, new_scale), mode="bilinear")
    return grid.reshape(-1, new_scale**2).T.reshape(-1, *weight.shape[1:])


@torch.no_grad()
def warm_start(student: Student, source: Student, name: str) -> None:
    """Copy `source` into `student`. Layers added at the end of the body start as the identity."""
    state, given = student.state_dict(), source.state_dict()
    if isinstance(student, Plain) and isinstance(source, Plain):
        given["tail.weight"] = _rescaled_tail(given["tail.weight"], source.scale, student.scale)
        del given["tail.bias"]
        added = [state[f"body.{i}.weight"] for i in range(len(source.body), len(student.body))]
        for weight, centre in zip(added, centres([w.shape[-1] for w in added]), strict=True):
            identity = torch.zeros_like(weight)
            identity[:, :, centre, centre] = torch.eye(len(weight))
            weight.copy_(identity + _NOISE * (weight - identity))
    if any(key not in state or state[key].shape != value.shape for key, value in given.items()):
        raise PisrError(
            f"{name} does not fit the recipe's network; "
            "leave [network] out of the recipe, or only add layers before the last"
        )
    student.load_state_dict(given, strict=False)
