"""An image as every format gives and takes it: a still or an animation, with its metadata."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pisr.media.check import Contents, Size
from pisr.media.image.metadata import Metadata
from pisr.runtime.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Page:
    """All but `pixels` comes from headers. Only TIFF, MPO and HEIF files have several pages."""

    # Decodes (N, H, W, C) of uint8 or uint16; C is grey, grey and alpha, RGB or RGBA.
    pixels: Callable[[], Array]
    size: Size  # as stored
    orientation: int = 1  # EXIF's number for the turn that makes the pixels upright
    alpha: bool = False
    bits: int = 8
    durations_ms: Sequence[int] = ()  # empty unless it is an animation
    plays: int = 0  # 0 is for ever
    metadata: Metadata = field(default_factory=Metadata)
    jpeg_quality: int | None = None
    lossy_bytes: int = 0  # the size of a whole frame's data, in other lossy formats
    notes: tuple[str, ...] = ()  # what decoding changes

    @property
    def frames(self) -> int:
        return len(self.durations_ms) or 1

    @property
    def upright_size(self) -> Size:
        return self.size[::-1] if self.orientation > 4 else self.size

    def with_pixels(self, frames: Array) -> "Page":
        """The same page, holding these upright frames."""
        _, height, width, channels = frames.shape
        return replace(
            self,
            pixels=lambda: frames,
            size=(width, height),
            orientation=1,
            alpha=channels in (2, 4),
            bits=min(self.bits, 8 * frames.itemsize),
        )


class Encoding(NamedTuple):
    quality: int | None  # None is lossless, where the format can be
    effort: int  # 0 to 2, from the fastest to the smallest file


def contents(pages: Sequence[Page]) -> Contents:
    first = pages[0]
    extras = first.metadata.kinds()
    if first.durations_ms and first.plays:
        extras.append(f"loop count of {first.plays}")
    for number, page in enumerate(pages[1:], 2):
        extras.append("page {} of {}x{}".format(number, *page.upright_size))
        extras += [f"page {number}'s {kind}" for kind in page.metadata.kinds()]
    return Contents(
        size=first.upright_size,
        frames=sum(page.frames for page in pages),
        duration_s=sum(first.durations_ms) / 1000 if first.durations_ms else None,
        alpha=any(page.alpha for page in pages),
        bits=max(page.bits for page in pages),
        extras=tuple(extras),
    )
