"""Run exported super-resolution models."""

from typing import TYPE_CHECKING

from pisr.runtime.errors import PisrError

if TYPE_CHECKING:
    from pisr.runtime.upscaler import Upscaler

__all__ = ["PisrError", "Upscaler"]


def __getattr__(name: str) -> object:
    # On first use, so that a command's --help does not wait for OpenCV.
    if name != "Upscaler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pisr.runtime.upscaler import Upscaler

    return Upscaler
