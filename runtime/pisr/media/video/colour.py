"""A video's colour tags, and what players assume where there are none."""

from typing import NamedTuple

import av
from av.video.reformatter import ChromaLocation, ColorRange, Interpolation

from pisr.runtime.chroma import Siting

EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_RGB, _BT709, _UNSPECIFIED, _BT470BG, _SMPTE170M = 0, 1, 2, 5, 6  # the code points of H.273
_SITINGS: dict[int, Siting] = {ChromaLocation.CENTER: "center", ChromaLocation.TOPLEFT: "topleft"}


class Colour(NamedTuple):
    """The names are those of PyAV's frames and encoders."""

    colorspace: int
    color_range: int
    color_primaries: int
    color_trc: int

    def tag(self, target: object) -> None:
        for name, value in zip(self._fields, self, strict=True):
            setattr(target, name, value)


def is_rgb(frame: av.VideoFrame) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def yuv_colour(frame: av.VideoFrame) -> Colour:
    """The frame's tags, or what players assume at its size. RGB is to become BT.709."""
    standard = frame.width < 1280 and frame.height < 720
    assumed = (_BT470BG if frame.height == 576 else _SMPTE170M) if standard else _BT709
    matrix = assumed if frame.colorspace in (_UNSPECIFIED, _RGB) else frame.colorspace
    return Colour(
        _BT709 if is_rgb(frame) else matrix,
        ColorRange.MPEG if is_rgb(frame) else frame.color_range or ColorRange.MPEG,
        assumed if frame.color_primaries == _UNSPECIFIED else frame.color_primaries,
        _BT709 if frame.color_trc == _UNSPECIFIED else frame.color_trc,
    )


def siting_of(frame: av.VideoFrame) -> Siting:
    """Unstated siting is left, as in H.264 and MPEG-2."""
    return _SITINGS.get(frame.chroma_location, "left")


def chroma_location(siting: Siting) -> int:
    return ChromaLocation[siting.upper()]
