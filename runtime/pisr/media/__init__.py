"""Upscale image and video files."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pisr.media.batch import upscale_file

__all__ = ["upscale_file"]


def __getattr__(name: str) -> object:
    # On first use, so that the command's --help does not wait for OpenCV.
    if name != "upscale_file":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pisr.media.batch import upscale_file

    return upscale_file
