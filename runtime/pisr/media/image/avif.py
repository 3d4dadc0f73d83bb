"""AVIF. libvips does stills, and Pillow animations. Neither knows loop counts or colour tags."""

import io
import re
import struct
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pyvips

from pisr.media.image import exif, png
from pisr.media.image.metadata import Block, Metadata
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import (
    from_vips,
    to_colour,
    to_full_range,
    to_vips,
    vips_field,
    vips_load,
    vips_save,
)
from pisr.runtime.arrays import Array

_COLOUR_BOX = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)


def cicp_of(primaries: int, transfer: int) -> bytes:
    """Empty for sRGB, and for the older standards that viewers show as sRGB."""
    special = primaries > 6 or transfer in (8, 16, 18)  # linear, PQ and HLG
    return bytes([primaries, transfer, 0, 1]) if special else b""


def _headers(data: bytes | bytearray) -> dict[bytes, slice]:
    """Where the body of each box at the top of the file lies."""
    boxes, at = {}, 0
    while at + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, at)
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size or len(data) - at
        boxes[name], at = slice(at + 8, at + size), at + max(size, 8)
    return boxes


def _cicp(headers: bytes) -> bytes:
    box = _COLOUR_BOX.search(headers)
    return cicp_of(box[1][0], box[2][0]) if box else b""


def _still(data: bytes, number: int, headers: bytes, share_bytes: int) -> Page:
    load = partial(vips_load, "heif", data, unlimited=True, page=number)
    image = load()
    bits = vips_field(image, "bits-per-sample", 8)
    metadata = Metadata(
        icc=vips_field(image, "icc-profile-data"),
        cicp=_cicp(headers),
        exif=vips_field(image, "exif-data").removeprefix(exif.PREFIX),
        xmp=vips_field(image, "xmp-data"),
        blocks=(Block("HDR gain map"),) * (b"tmap" in headers),
    )
    return Page(
        pixels=lambda: to_full_range(from_vips(load()), bits),
        size=(image.width, image.height),
        alpha=bool(image.hasalpha()),
        bits=bits,
        metadata=metadata,
        lossy_bytes=max(1, share_bytes - len(metadata.exif + metadata.xmp)),
    )


def _field(movie: bytes, name: bytes, layouts: tuple[str, str]) -> int:
    """A number in the first box called `name`, whose layout depends on its version."""
    at = movie.index(name) + 4
    return int(struct.unpack_from(">4x" + layouts[movie[at] & 1], movie, at)[0])


def _plays(movie: bytes) -> int:
    if b"elst" not in movie:
        return 0
    if not movie[movie.index(b"elst") + 7] & 1:  # the flag that repeats the edit list
        return 1
    total, once = _field(movie, b"tkhd", ("16xi", "24xq")), _field(movie, b"elst", ("4xI", "4xQ"))
    return -(-total // once) if once and 0 < total < once << 31 else 0


def _animation(data: bytes, movie: bytes) -> Page:
    from PIL import AvifImagePlugin

    image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))

    def pixels() -> Array:
        frames = []
        for number in range(image.n_frames):
            image.seek(number)
            frames.append(np.atleast_3d(np.asarray(image)))
        return np.stack(frames)

    rate, at = _field(movie, b"mdhd", ("8xI", "16xI")) or 1, movie.index(b"stts") + 12
    table = movie[at : at + 8 * int.from_bytes(movie[at - 4 : at])]
    runs = struct.iter_unpack(">II", table)
    ticks = [length for count, length in runs for _ in range(min(count, image.n_frames))]
    ends_ms = [round(1000 * end / rate) for end in accumulate(ticks[: image.n_frames], initial=0)]
    first_bytes = _field(movie, b"stsz", ("I", "I")) or _field(movie, b"stsz", ("8xI", "8xI"))
    metadata = Metadata(
        icc=image.info.get("icc_profile", b""),
        cicp=_cicp(movie),
        exif=image.info.get("exif", b"").removeprefix(exif.PREFIX),
        xmp=image.info.get("xmp", b""),
    )
    deep = movie[movie.index(b"av1C") + 6] & 0x40
    return Page(
        pixels=pixels,
        size=image.size,
        orientation=exif.orientation(metadata.exif),
        alpha=image.has_transparency_data,
        durations_ms=[b - a for a, b in pairwise(ends_ms)] if image.n_frames > 1 else (),
        plays=_plays(movie),
        metadata=metadata,
        lossy_bytes=first_bytes,
        notes=("an animated AVIF is read at 8 bits",) * bool(deep),
    )


def read(data: bytes) -> list[Page]:
    boxes = _headers(data)
    if b"moov" in boxes:
        return [_animation(data, data[boxes[b"moov"]])]
    image, headers = vips_load("heif", data, unlimited=True), data[boxes.get(b"meta", slice(0))]
    numbers = sorted(range(image.get("n-pages")), key=lambda n: n != image.get("heif-primary"))
    return [_still(data, n, headers, (len(data) - len(headers)) // len(numbers)) for n in numbers]


def _write_still(path: Path, page: Page, encoding: Encoding) -> None:
    frame, metadata = to_colour(page.pixels()[0]), page.metadata
    image, keep = to_vips(frame, metadata.dpi), pyvips.ForeignKeep.ALL
    if metadata.exif:
        # libvips writes only the tags that it also holds as fields, and makes those on loading.
        dot = to_vips(frame[:1, :1]).pngsave_buffer(keep=0)
        block = png.metadata_chunks(Metadata(exif=metadata.exif))
        carrier = vips_load("png", dot[: png.HEADER_END] + block + dot[png.HEADER_END :])
        for name in carrier.get_fields():
            if name.startswith("exif-"):
                image.set_type(carrier.get_typeof(name), name, carrier.get(name))
    elif not metadata.dpi:
        keep &= ~pyvips.ForeignKeep.EXIF
    for name, blob in (("icc-profile-data", metadata.icc), ("xmp-data", metadata.xmp)):
        if blob:
            image.set_type(pyvips.GValue.blob_type, name, blob)
    options = {"Q": encoding.quality, "effort": (1, 3, 5)[encoding.effort], "keep": keep}
    vips_save(image, "heif", path, compression="av1", bitdepth=min(page.bits, 12), **options)


def _write_animation(path: Path, page: Page, encoding: Encoding) -> None:
    from PIL import Image

    first, *rest = map(Image.fromarray, to_colour(page.pixels()))
    file, metadata = io.BytesIO(), page.metadata
    first.save(
        file,
        "AVIF",
        save_all=True,
        append_images=rest,
        duration=list(page.durations_ms),
        quality=encoding.quality,
        speed=(8, 6, 4)[encoding.effort],
        icc_profile=metadata.icc,
        exif=metadata.exif and exif.PREFIX + metadata.exif,
        xmp=metadata.xmp,
    )
    data = bytearray(file.getbuffer())
    if page.plays:  # Pillow writes an endless loop, in boxes of version 1
        place = _headers(data)[b"moov"]
        movie = bytes(data[place])
        total = page.plays * _field(movie, b"elst", ("4xI", "4xQ"))
        for box in re.finditer(rb"(mvhd|tkhd|elst)\x01", movie):
            at = place.start + box.end()
            if box[1] == b"elst":
                data[at + 2] = page.plays > 1
            else:
                struct.pack_into(">Q", data, at + (23 if box[1] == b"mvhd" else 27), total)
    path.write_bytes(data)


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    (page,) = pages
    (_write_animation if page.durations_ms else _write_still)(path, page, encoding)
