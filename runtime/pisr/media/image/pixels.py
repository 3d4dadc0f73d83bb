"""Operations on frames, as (N, H, W, C) arrays, and their way to and from libvips."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from pisr.media.image.orientation import FLIPS
from pisr.runtime.arrays import Array


def vips_load(loader: str, data: bytes, **options: Any) -> Any:
    """Only the header is read until pixels are asked for. `data` must outlive the image."""
    # libvips would keep a buffer in its cache, but not a source.
    load = getattr(pyvips.Image, f"{loader}load_source")
    return load(
        pyvips.Source.new_from_memory(data), access="sequential", fail_on="error", **options
    )


def vips_field(image: Any, name: str, default: Any = b"") -> Any:
    return image.get(name) if image.get_typeof(name) else default


def from_vips(image: Any, count: int = 1) -> Array:
    """Decode as grey or RGB."""
    space = image.interpretation
    if space == "cmyk" and image.get_typeof("icc-profile-data"):
        image = image.icc_transform("srgb", embedded=True, intent="relative")
    elif space == "cmyk":  # the inks are taken as ideal, as browsers take them
        peak = 255 if image.format == "uchar" else 65535
        rgb = ((peak - image[:3]) * (peak - image[3]) / peak + 0.5).cast(image.format)
        image = rgb.bandjoin(image[4:]) if image.bands > 4 else rgb
    elif space in ("lab", "labq", "labs"):
        image = image.colourspace("srgb")
    kind, channels = image.format, image.bands
    if kind not in ("uchar", "ushort") or channels > 4:
        raise ValueError(f"{channels} channels of {kind} samples are not supported")
    samples = np.frombuffer(image.write_to_memory(), np.uint8 if kind == "uchar" else np.uint16)
    return samples.reshape(count, -1, image.width, channels)


def to_vips(frame: Array, dpi: tuple[float, float] | None = None) -> Any:
    height, width, channels = frame.shape
    deep = frame.dtype == np.uint16
    memory = np.ascontiguousarray(frame).reshape(-1).view(np.uint8).data
    image = pyvips.Image.new_from_memory(
        memory, width, height, channels, "ushort" if deep else "uchar"
    )
    across, down = dpi or (72, 72)
    interpretation = (("b-w", "grey16"), ("srgb", "rgb16"))[channels > 2][deep]
    return image.copy(interpretation=interpretation, xres=across / 25.4, yres=down / 25.4)


def vips_save(image: Any, saver: str, path: Path, offset: int = 0, **options: Any) -> None:
    """Write without metadata, from `offset` on, which leaves room for the caller's own.

    It goes straight to the file, since libvips aborts when a buffer of its own cannot grow.
    """
    with path.open("wb+", buffering=0) as file:
        os.lseek(file.fileno(), offset, os.SEEK_SET)
        try:
            target = pyvips.Target.new_to_descriptor(file.fileno())
            getattr(image, f"{saver}save_target")(target, **({"keep": 0} | options))
        except pyvips.Error as error:
            if refusal := re.search(r"(?:system|unix) error: (.+)", error.detail):
                raise OSError(0, refusal[1]) from error
            raise


def upright(frames: Array, orientation: int) -> Array:
    if orientation == 1:
        return frames
    axes = tuple(axis for axis, flip in zip((2, 1), FLIPS[orientation], strict=True) if flip)
    return np.ascontiguousarray(np.flip(frames.swapaxes(1, 2) if orientation > 4 else frames, axes))


def to_8_bits(frames: Array) -> Array:
    if frames.dtype == np.uint8:
        return frames
    levels: Array = np.rint(np.arange(65536) / 257).astype(np.uint8)[frames]
    return levels


def to_full_range(frames: Array, bits: int) -> Array:
    """Fill the low bits of deep samples, so that 10-bit white becomes 16-bit white."""
    return frames | frames >> bits if frames.dtype == np.uint16 and bits < 16 else frames


def on_white(frames: Array) -> Array:
    """Without alpha, as if the image lay on white."""
    if frames.shape[-1] in (1, 3):
        return frames
    peak = np.iinfo(frames.dtype).max
    ink = (peak - frames[..., :-1]).astype(np.uint32) * frames[..., -1:]
    flat: Array = (peak - (ink + peak // 2) // peak).astype(frames.dtype)
    return flat


def to_colour(frames: Array) -> Array:
    """RGB or RGBA."""
    channels = frames.shape[-1]
    return frames if channels > 2 else frames[..., [0, 0, 0, 1][: channels + 2]]


def to_srgb(frames: Array, icc: bytes) -> Array:
    count, _, width, channels = frames.shape
    image = to_vips(frames.reshape(-1, width, channels))
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
    image = image.icc_transform("srgb", embedded=True, intent="relative", depth=8 * frames.itemsize)
    converted = from_vips(image, count)
    return converted if channels > 2 else converted[..., 2:]


def changed_box(frames: Array, number: int, multiple: int = 1) -> tuple[slice, slice]:
    """The rows and columns that hold all that differs from the frame before. It is never empty."""
    _, height, width, channels = frames.shape
    if number == 0:
        return slice(0, height), slice(0, width)
    differs = (frames[number] != frames[number - 1]).reshape(height, -1)
    rows = np.flatnonzero(differs.any(1))
    if not rows.size:
        return slice(0, 1), slice(0, 1)
    columns = np.flatnonzero(differs.any(0)) // channels
    top, left = (int(found[0]) // multiple * multiple for found in (rows, columns))
    return slice(top, int(rows[-1]) + 1), slice(left, int(columns[-1]) + 1)
