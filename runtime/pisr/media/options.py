"""What the user asks of pisr-upscale or upscale_file, checked once."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from pisr.media.formats import VIDEO_WRITABLE, WRITABLE
from pisr.runtime.catalog import Model
from pisr.runtime.errors import PisrError, suggestion

DEFAULT_MAX_MEGAPIXELS = 1000
MAX_SCALE, MAX_SIDE = 100, 1_000_000
_FORMATS = [suffix[1:] for suffix in (*WRITABLE, *VIDEO_WRITABLE)]
PRESETS = (
    "ultrafast",
    "superfast",
    "veryfast",
    "faster",
    "fast",
    "medium",
    "slow",
    "slower",
    "veryslow",
)
CODECS = ("h264", "hevc", "av1", "vp9", "ffv1", "prores")

Box = tuple[int | None, int | None]  # (width, height); None leaves that side free


@dataclass(frozen=True, kw_only=True)
class Options:
    scale: float | None = None
    size: Box | None = None
    model: Model = "small"
    strength: float = 1.0
    format: str | None = None  # an ending, such as "png"
    force: bool = False
    strip: bool = False
    compare: bool = False
    quality: int | None = None
    preset: str | None = None
    codec: str | None = None
    crf: int | None = None
    threads: int | None = None
    max_megapixels: int = DEFAULT_MAX_MEGAPIXELS

    def __post_init__(self) -> None:
        if isinstance(self.format, str):
            object.__setattr__(self, "format", self.format.lower().removeprefix("."))
        if self.scale is not None and self.size is not None:
            raise PisrError("scale and size are both given; leave one out")
        if self.size is not None:
            if not isinstance(self.size, tuple | list) or len(self.size) != 2:
                raise PisrError(f"size is {self.size!r}; give (width, height)")
            if all(side is None for side in self.size):
                raise PisrError("size has no side; give a width, a height or both")
            for side in self.size:
                _check_number("a side of size", side, Integral, 1, MAX_SIDE)
        _check_number("scale", self.scale, Real, 0.001, MAX_SCALE)
        _check_number("strength", self.strength, Real, 0, 2)
        _check_number("quality", self.quality, Integral, 1, 100)
        _check_number("crf", self.crf, Integral, 0, 63)
        _check_number("threads", self.threads, Integral, 1, math.inf)
        _check_number("max_megapixels", self.max_megapixels, Real, 1, math.inf)
        for name, choices in (("preset", PRESETS), ("codec", CODECS), ("format", _FORMATS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise PisrError(f"{name} {value!r} is unknown; {suggestion(str(value), choices)}")

    def check_megapixels(self, source: object, pixels: int) -> None:
        if pixels > self.max_megapixels * 1e6:
            raise PisrError(
                f"{source} would take {pixels / 1e6:.0f} megapixels, over the limit of "
                f"{self.max_megapixels}; raise it with --max-megapixels"
            )


def _check_number(name: str, value: float | None, kind: type, low: float, high: float) -> None:
    if value is not None and not (isinstance(value, kind) and low <= value <= high):
        number = "a whole number" if kind is Integral else "a number"
        limits = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise PisrError(f"{name} is {value!r}; give {number} {limits}")
