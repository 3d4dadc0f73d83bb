"""Start a student from a trained one, which may be narrower, or differ in scale or colour."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pisr.networks.students import Plain, Student, UNet
from pisr.runtime.errors import PisrError


def _rescaled(weight: Tensor, old_scale: int, new_scale: int) -> Tensor:
    """Interpolate weights, whose first axis is the output phase, to a finer or coarser grid."""
    grid = weight.flatten(1).T.reshape(1, -1, old_scale, old_scale)
    grid = F.interpolate(grid, size=(new_scale, new_scale), mode="bilinear")
    return grid.reshape(-1, new_scale**2).T.reshape(-1, *weight.shape[1:])


def _overlap(a: Tensor, b: Tensor) -> tuple[slice, ...]:
    return tuple(slice(min(sides)) for sides in zip(a.shape, b.shape, strict=True))


@torch.no_grad()
def warm_start(student: Student, source: Student, name: str) -> None:
    """New channels and colours keep their random weights, but nothing old reads them yet."""
    new, old = student.spec, source.spec
    if isinstance(student, Plain):
        fits = old.kernels == new.kernels and old.channels <= new.channels
    elif isinstance(student, UNet):
        fits = (old.widths, old.depths) == (new.widths, new.depths)
    else:
        shapes = [[p.shape for p in each.parameters()] for each in (student, source)]
        fits = shapes[0] == shapes[1] and old.residual == new.residual
    if not fits or old.family != new.family:
        raise PisrError(
            f"{name} does not fit the recipe's network; leave [network] out of the recipe"
        )
    if not isinstance(student, Plain | UNet):
        student.load_state_dict(source.state_dict())
        return

    trained = source.state_dict()
    for key, weight in student.state_dict().items():
        if key not in trained:
            continue
        value = trained[key]
        if key.startswith("tail") or key == "chroma":  # (phase, luma or chroma, ...)
            weight = weight.zero_().unflatten(0, (new.scale**2, -1))
            value = _rescaled(value.unflatten(0, (old.scale**2, -1)), old.scale, new.scale)
        weight[: len(value)] = 0
        weight[_overlap(weight, value)] = value[_overlap(weight, value)]
