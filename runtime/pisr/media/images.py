"""Upscale one image file."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pisr.media.formats import WRITABLE
from pisr.media.image_reader import read_image
from pisr.media.image_writer import write_image
from pisr.media.options import Options
from pisr.runtime.arrays import Array
from pisr.runtime.errors import PisrError
from pisr.runtime.upscaler import Upscaler


def _upscale_frames(upscaler: Upscaler, frames: Array) -> Array:
    if frames.shape[3] == 2:  # grey and alpha
        return _upscale_frames(upscaler, frames[..., [0, 0, 0, 1]])[..., 2:]
    count, height, width, bands = frames.shape
    out = np.empty((count, height * upscaler.scale, width * upscaler.scale, bands), frames.dtype)
    for frame, target in zip(frames, out, strict=True):
        upscaler(frame, target)
    return out


def upscale_image(upscaler: Upscaler, source: Path, target: Path, options: Options) -> list[str]:
    """Returns notes on whatever the new file could not keep."""
    kind, scale = WRITABLE[target.suffix.lower()], upscaler.scale

    def check(width: int, height: int, frames: int) -> None:
        width, height = width * scale * (1 + options.compare), height * scale
        options.check_size(source, width, height, frames)
        if max(width, height) > kind.max_side:
            raise PisrError(
                f"{source} would be {width}x{height}, and {kind.name} stops at {kind.max_side} "
                "a side; write it as .png"
            )

    picture = read_image(source, check)
    frames, notes = _upscale_frames(upscaler, picture.frames), []
    if options.compare:
        size = frames.shape[2:0:-1]
        cubic = [cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC) for frame in picture.frames]
        frames = np.concatenate([np.reshape(cubic, frames.shape), frames], axis=2)
        notes.append("bicubic is on the left")
    return notes + write_image(
        target, replace(picture, frames=frames), options.quality, options.strip
    )
