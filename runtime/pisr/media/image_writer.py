"""Write image files, changing a picture only where its new format cannot hold it."""

import io
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from pisr.media.formats import WRITABLE, ImageFormat
from pisr.media.picture import (
    COMMENT,
    ICC,
    PILLOW_NAMES,
    Picture,
    frames_of,
    on_white,
    to_8_bits,
)
from pisr.runtime.atomic import atomic_path
from pisr.runtime.errors import PisrError, first_line, lacks_memory

DEFAULT_QUALITY = 95


def _stripped(picture: Picture, notes: list[str]) -> Picture:
    """Without metadata. Colours that needed a profile are converted, so that they look the same."""
    frames = picture.frames
    if ICC in picture.fields and frames.shape[3] > 2:
        converted = picture.to_vips().icc_transform(
            "srgb", embedded=True, intent="relative", depth=8 * frames.itemsize
        )
        frames = frames_of(converted, len(frames))
        notes.append("colours converted to sRGB")
    return Picture(frames, picture.durations_ms, picture.plays, colour_chunks=picture.colour_chunks)


def _fitted(picture: Picture, kind: ImageFormat, strip: bool, notes: list[str]) -> Picture:
    if len(picture.frames) > 1 and not kind.frames:
        notes.append(f"{kind.name} holds one frame, so the first was kept")
        picture = replace(picture, frames=picture.frames[:1], durations_ms=[])
    if picture.durations_ms and kind.name == "TIFF":
        notes.append("TIFF holds no timing, so the frames are pages")
    if not kind.metadata and not strip and any(name.endswith("-data") for name in picture.fields):
        notes.append(f"{kind.name} holds no metadata")
    if kind.name == "TIFF" and not strip and "exif-data" in picture.fields:
        notes.append("its EXIF data is not written to TIFF")
    if strip or not kind.metadata:
        picture = _stripped(picture, notes)
    if picture.colour_chunks and (strip or kind.name != "PNG"):
        if b"sRGB" not in picture.colour_chunks and ICC not in picture.fields:
            notes.append("its colour tags (gamma, primaries or HDR) are lost; PNG keeps them")
        picture = replace(picture, colour_chunks={})
    frames = picture.frames
    if picture.has_alpha and not kind.alpha:
        notes.append(f"{kind.name} holds no transparency, so it lies on white")
        frames = on_white(frames)
    if frames.dtype == np.uint16 and not (kind.deep and not _needs_pillow(picture, kind)):
        notes.append(f"{kind.name} holds 8 bits here, so 16 were rounded to 8")
        frames = to_8_bits(frames)
    return replace(picture, frames=frames)


def _needs_pillow(picture: Picture, kind: ImageFormat) -> bool:
    return kind.name == "BMP" or (len(picture.frames) > 1 and kind.name in ("PNG", "AVIF"))


def _write_with_pillow(
    path: Path, picture: Picture, kind: ImageFormat, quality: int | None
) -> None:
    from PIL import ExifTags, Image

    first, *rest = (Image.fromarray(f[..., 0] if f.shape[2] == 1 else f) for f in picture.frames)
    options = {
        key: picture.fields[name][1] for key, name in PILLOW_NAMES.items() if name in picture.fields
    }
    if "exif" in options:
        exif = Image.Exif()
        exif.load(options["exif"])
        exif.pop(ExifTags.Base.Orientation, None)  # the pixels are upright already
        options["exif"] = exif
    if rest:
        options |= {"save_all": True, "append_images": rest, "loop": picture.plays}
        options |= {"duration": picture.durations_ms or 1000, "quality": quality or DEFAULT_QUALITY}
    file = io.BytesIO()  # given a real file, Pillow misses a disk that fills during its last write
    first.save(file, kind.name, compress_level=2, **options)
    path.write_bytes(file.getbuffer())


def _write_with_vips(path: Path, picture: Picture, kind: ImageFormat, quality: int | None) -> None:
    lossy = {"Q": quality or DEFAULT_QUALITY}
    choices: dict[str, tuple[str, dict[str, Any]]] = {
        "PNG": ("png", {"compression": 2, "filter": 0x20}),  # the "up" filter
        "JPEG": ("jpeg", lossy),
        "WebP": ("webp", lossy if quality else {"lossless": True, "effort": 0, "Q": 0}),
        "TIFF": (
            "tiff",
            {"compression": "deflate", "level": 1, "bigtiff": picture.frames.nbytes > 3e9},
        ),
        "GIF": ("gif", {"effort": 3, "keep_duplicate_frames": True}),
        "AVIF": (
            "heif",
            lossy
            | {"compression": "av1", "effort": 1, "bitdepth": 4 + 4 * picture.frames.itemsize},
        ),
    }
    saver, options = choices[kind.name]
    keep = pyvips.ForeignKeep.ALL
    if "exif-data" not in picture.fields:  # or libvips would make one up
        keep &= ~pyvips.ForeignKeep.EXIF
    if kind.name == "PNG":  # libvips puts it in a chunk where other programs do not look
        keep &= ~pyvips.ForeignKeep.XMP
    # Straight to the file: libvips aborts the process when a buffer of its own cannot grow.
    try:
        target = pyvips.Target.new_to_file(os.fsencode(path))
        getattr(picture.to_vips(), f"{saver}save_target")(target, keep=keep, **options)
    except pyvips.Error as error:
        if refusal := re.search(r"(?:system|unix) error: (.+)", error.detail):
            raise OSError(0, refusal[1]) from error
        raise


def _add_extras(path: Path, picture: Picture, kind: ImageFormat) -> None:
    """Put in what the encoders leave out: PNG's colour chunks and XMP, and JPEG's comment."""
    bodies = dict(picture.colour_chunks)
    if "xmp-data" in picture.fields:
        bodies[b"iTXt"] = b"XML:com.adobe.xmp" + bytes(5) + picture.fields["xmp-data"][1]
    if kind.name == "PNG" and bodies:
        chunks = (
            len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)
            for name, body in bodies.items()
        )
        content, at, extra = path.read_bytes(), 33, b"".join(chunks)  # after the header
    elif kind.name == "JPEG" and COMMENT in picture.fields:
        text = picture.fields[COMMENT][1].encode()[:65533]
        content, at, extra = path.read_bytes(), 2, b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text
        while content[at + 1] >> 4 == 0xE:  # after the application segments
            at += 2 + int.from_bytes(content[at + 2 : at + 4])
    else:
        return
    with path.open("wb") as file:
        file.writelines([content[:at], extra, memoryview(content)[at:]])


def write_image(
    path: Path, picture: Picture, quality: int | None = None, strip: bool = False
) -> list[str]:
    """Write in the format that `path` names. Returns a note for each thing that was lost."""
    kind, notes = WRITABLE[path.suffix.lower()], list[str]()
    try:
        picture = _fitted(picture, kind, strip, notes)
        write = _write_with_pillow if _needs_pillow(picture, kind) else _write_with_vips
        with atomic_path(path) as partial:
            write(partial, picture, kind, quality)
            _add_extras(partial, picture, kind)
    except (pyvips.Error, ValueError, OSError) as error:
        if lacks_memory(error) or getattr(error, "strerror", None):
            raise
        cause = first_line(getattr(error, "detail", None) or error)
        raise PisrError(f"{path} cannot be written as {kind.name} ({cause}); use .png") from error
    if kind.name in ("JPEG", "AVIF") and quality is None:
        notes.append(f"lossy {kind.name} at quality {DEFAULT_QUALITY}")
    if kind.name == "GIF":
        notes.append("GIF holds 256 colours and no partial transparency")
    return notes
