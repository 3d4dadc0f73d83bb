"""Train students by privileged-information distillation. Importing this loads no PyTorch."""

from typing import TYPE_CHECKING

from pisr.runtime.errors import needs_extra

if TYPE_CHECKING:
    from pisr.training.job import TrainingResult, train

__all__ = ["TrainingResult", "train"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("train", "training"):
        from pisr.training import job

    return getattr(job, name)
