"""A decoded image file: its pixels, upright, and everything else that should be written back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyvips

from pisr.runtime.arrays import Array

ICC, COMMENT = "icc-profile-data", "png-comment-0-Comment"
# Pillow's name for each block of metadata, and libvips's.
PILLOW_NAMES = {"icc_profile": ICC, "exif": "exif-data", "xmp": "xmp-data"}
# The cache would keep every picture of a batch in memory.
pyvips.cache_set_max(0)


@dataclass(frozen=True)
class Picture:
    frames: Array  # (N, H, W, C) of uint8 or uint16; C is grey, grey and alpha, RGB or RGBA
    durations_ms: list[int] = field(default_factory=list)  # empty unless it is an animation
    plays: int = 0  # 0 is for ever
    # Metadata by libvips's names, each as (GType, value).
    fields: dict[str, tuple[int, Any]] = field(default_factory=dict)
    pixels_per_mm: tuple[float, float] | None = None
    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)  # PNG's gAMA, cHRM, sRGB, cICP

    @property
    def has_alpha(self) -> bool:
        return self.frames.shape[3] in (2, 4)

    def to_vips(self) -> Any:
        """The frames one above the other, as libvips holds animations."""
        count, height, width, bands = self.frames.shape
        deep = self.frames.dtype == np.uint16
        memory = np.ascontiguousarray(self.frames).reshape(-1).view(np.uint8).data
        image = pyvips.Image.new_from_memory(
            memory, width, count * height, bands, "ushort" if deep else "uchar"
        )
        kind = (("b-w", "grey16"), ("srgb", "rgb16"))[bands > 2][deep]
        across, down = self.pixels_per_mm or (72 / 25.4, 72 / 25.4)
        image = image.copy(interpretation=kind, xres=across, yres=down)
        for name, (gtype, value) in self.fields.items():
            image.set_type(gtype, name, value)
        if count > 1:
            image.set_type(pyvips.GValue.gint_type, "page-height", height)
        if self.durations_ms:
            image.set_type(pyvips.GValue.array_int_type, "delay", self.durations_ms)
            image.set_type(pyvips.GValue.gint_type, "loop", self.plays)
        return image


def frames_of(image: Any, count: int) -> Array:
    pixels: Array = image.numpy()
    return pixels.reshape(count, -1, image.width, image.bands)


def to_8_bits(frames: Array) -> Array:
    if frames.dtype == np.uint8:
        return frames
    levels: Array = np.rint(np.arange(65536) / 257).astype(np.uint8)[frames]
    return levels


def on_white(frames: Array) -> Array:
    """Drop the alpha channel, as if the picture lay on white."""
    peak = np.iinfo(frames.dtype).max
    ink = (peak - frames[..., :-1]).astype(np.uint32) * frames[..., -1:]
    flat: Array = (peak - (ink + peak // 2) // peak).astype(frames.dtype)
    return flat
