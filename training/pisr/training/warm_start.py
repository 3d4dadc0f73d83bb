"""Start a student from a trained one, which may have another scale."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.networks.students import Plain, Student
from pisr.runtime.errors import PisrError


def _rescaled_tail(weight: Tensor, old_scale: int, new_scale: int) -> Tensor:
    """Interpolate the kernels, one for each output phase, to a finer or coarser grid."""
    grid = weight.flatten(1).T.reshape(1, -1, old_scale, old_scale)
    grid = F.interpolate(grid, size=(new_scale, new_scale), mode="bilinear")
    return grid.reshape(-1, new_scale**2).T.reshape(-1, *weight.shape[1:])


def warm_start(student: Student, source: Student, name: str) -> None:
    state = source.state_dict()
    if isinstance(student, Plain) and isinstance(source, Plain):
        state["tail.weight"] = _rescaled_tail(state["tail.weight"], source.scale, student.scale)
        state["tail.bias"] = torch.zeros(student.scale**2)
    try:
        student.load_state_dict(state)
    except RuntimeError as error:
        raise PisrError(
            f"{name} does not fit the recipe's network; leave [network] out of the recipe"
        ) from error
