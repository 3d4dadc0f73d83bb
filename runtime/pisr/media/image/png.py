"""PNG. libvips knows only stills, so each frame of an animation goes through it as one."""

import io
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np
import png

from pisr.media.image import exif
from pisr.media.image.metadata import COLOUR_CHUNKS, Block, Metadata, dots_per_inch
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import changed_box, from_vips, to_vips, vips_load, vips_save
from pisr.runtime.arrays import Array

Chunk = tuple[bytes, bytes]  # type and body

HEADER_END, _MAX_INFLATED_BYTES = 33, 64 << 20
_TEXT, _XMP, _COMMENT = (b"tEXt", b"zTXt", b"iTXt"), b"XML:com.adobe.xmp\0", b"Comment\0"
_FRAME_CONTROL = ">5I2H2B"  # number, width, height, left, top, delay as a fraction, dispose, blend
# The chunks that describe how the old pixels were stored.
_LAYOUT = {
    *b"IHDR PLTE IDAT IEND tRNS bKGD sBIT hIST sPLT acTL fcTL fdAT iDOT oFFs sCAL vpAg".split()
}


def _joined(chunks: Sequence[Chunk]) -> bytes:
    file = io.BytesIO()
    for chunk in chunks:
        png.write_chunk(file, *chunk)
    return file.getvalue()


def _chunks(file: BinaryIO) -> Iterator[Chunk]:
    size, reader, name = file.seek(0, io.SEEK_END), png.Reader(file=file), b""
    file.seek(0)
    while name != b"IEND" and file.tell() < size:
        try:
            name, body = reader.chunk()
        except png.Error as error:
            if not re.match(r"Checksum error in (?!acTL|fcTL|fdAT|tRNS)[a-z]", error.args[0]):
                raise ValueError(error.args[0]) from error
        else:  # damaged metadata is passed over, as viewers do
            yield name, body


def _inflated(data: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, _MAX_INFLATED_BYTES)
    except zlib.error:
        return b""  # as viewers take damaged metadata


def _text(name: bytes, body: bytes) -> bytes:
    value = body.partition(b"\0")[2]
    if name == b"iTXt":
        text = value[2:].split(b"\0", 2)[-1]
        return _inflated(text) if value[:1] == b"\1" else text
    return _inflated(value[1:]) if name == b"zTXt" else value


def _metadata(chunks: list[Chunk]) -> Metadata:
    named, xmp, comments, blocks = dict(chunks), b"", [], []
    for name, body in chunks:
        if name in _LAYOUT or name in (b"iCCP", b"cICP", b"eXIf", b"pHYs"):
            continue
        if name in _TEXT and body.startswith(_XMP):
            xmp = _text(name, body)
        elif name in _TEXT and body.startswith(_COMMENT):
            encoding = "utf-8" if name == b"iTXt" else "latin-1"
            comments.append(_text(name, body).decode(encoding, "surrogateescape"))
        elif name == b"caBX":  # a signature of the old pixels would mark the new ones as forged
            blocks.append(Block("content credentials"))
        elif name in COLOUR_CHUNKS:
            overridden = named.keys() & {b"sRGB", b"iCCP", b"cICP"}
            blocks.append(Block("" if overridden else "gamma or primaries", "png", name, body))
        else:
            kind = "text" if name in _TEXT else "" if name == b"tIME" else "application data"
            blocks.append(Block(kind, "png", name, body))
    across, down, metres = struct.unpack_from(">IIB", named.get(b"pHYs", b"").ljust(9, b"\0"))
    return Metadata(
        icc=_inflated(named.get(b"iCCP", b"").partition(b"\0")[2][1:]),
        cicp=named.get(b"cICP", b""),
        exif=named.get(b"eXIf", b"").removeprefix(exif.PREFIX),
        xmp=xmp,
        comments=tuple(comments),
        dpi=dots_per_inch(across, down, 0.0254 if metres else None),
        blocks=tuple(blocks),
    )


def _decode(data: bytes) -> Array:
    return from_vips(vips_load("png", data, unlimited=True))


def _over(top: Array, under: Array) -> Array:
    peak = np.iinfo(top.dtype).max
    upper = top[..., -1:] / np.float32(peak)
    lower = under[..., -1:] / np.float32(peak) * (1 - upper)
    colour = (top[..., :-1] * upper + under[..., :-1] * lower) / np.maximum(upper + lower, 1e-9)
    return np.rint(np.dstack([colour, (upper + lower) * peak])).astype(top.dtype)


def _decode_animation(chunks: list[Chunk]) -> Array:
    header = chunks[0][1]
    shared = [chunk for chunk in chunks if chunk[0] in (b"PLTE", b"tRNS")]
    parts: list[tuple[bytes, list[Chunk]]] = []
    for name, body in chunks:
        if name == b"fcTL":
            parts.append((body, []))
        elif name in (b"IDAT", b"fdAT") and parts:  # one before is for viewers that cannot animate
            parts[-1][1].append((b"IDAT", body if name == b"IDAT" else body[4:]))
    for number, (control, data) in enumerate(parts):
        _, width, height, left, top, _, _, dispose, blend = struct.unpack(_FRAME_CONTROL, control)
        if left + width > int.from_bytes(header[:4]) or top + height > int.from_bytes(header[4:8]):
            raise ValueError("a frame lies outside the image")
        still = [(b"IHDR", control[4:12] + header[8:]), *shared, *data, (b"IEND", b"")]
        part = _decode(png.signature + _joined(still))[0]
        if number == 0:
            size = struct.unpack_from(">II", header)[::-1]
            frames = np.empty((len(parts), *size, part.shape[2]), part.dtype)
            canvas = np.zeros_like(frames[0])
        box = np.s_[top : top + height, left : left + width]
        frames[number] = canvas
        frames[number][box] = _over(part, canvas[box]) if blend and part.shape[2] % 2 == 0 else part
        if dispose < 2:  # 0 keeps the frame, 1 clears its box, and 2 goes back to what was there
            canvas[box] = 0 if dispose else frames[number][box]
    return frames


def _page(chunks: list[Chunk], data: bytes) -> Page:
    named, metadata = dict(chunks), _metadata(chunks)
    width, height, bits, colour_type = struct.unpack_from(">IIBB", named.get(b"IHDR", b""))
    controls = [struct.unpack(_FRAME_CONTROL, body) for name, body in chunks if name == b"fcTL"]
    count, plays = struct.unpack(">II", named.get(b"acTL", bytes(8)))
    if len(controls) < count:
        raise ValueError(f"it has {len(controls)} of its {count} frames")
    durations_ms = [round(1000 * control[5] / (control[6] or 100)) for control in controls]
    return Page(
        pixels=lambda: _decode_animation(chunks) if count else _decode(data),
        size=(width, height),
        orientation=exif.orientation(metadata.exif),
        alpha=bool(colour_type & 4) or b"tRNS" in named,
        bits=max(bits, 8),
        durations_ms=durations_ms if count and len(controls) > 1 else (),
        plays=plays,
        metadata=metadata,
    )


def read(data: bytes) -> list[Page]:
    return [_page(list(_chunks(io.BytesIO(data))), data)]


def read_written(path: Path) -> list[Page]:
    """The header of a file from `write`, where all of a still's metadata precedes the pixels."""
    chunks: list[Chunk] = []
    with path.open("rb") as file:
        for name, body in _chunks(file):
            if name == b"IDAT" and b"acTL" not in dict(chunks):
                break
            if name not in (b"IDAT", b"fdAT"):
                chunks.append((name, body))
    return [_page(chunks, b"")]


def metadata_chunks(metadata: Metadata) -> bytes:
    """All but the resolution, which libvips writes."""
    chunks = [
        (b"iCCP", metadata.icc and b"icc\0\0" + zlib.compress(metadata.icc)),
        (b"cICP", metadata.cicp),
        (b"eXIf", metadata.exif),
        (b"iTXt", metadata.xmp and _XMP + bytes(4) + metadata.xmp),
    ]
    chunks = [(name, body) for name, body in chunks if body]
    for comment in metadata.comments:
        try:
            chunks.append((b"tEXt", _COMMENT + comment.encode("latin-1", "surrogateescape")))
        except UnicodeEncodeError:
            chunks.append((b"iTXt", _COMMENT + bytes(4) + comment.encode(errors="replace")))
    return _joined(chunks + [(block.name, block.body) for block in metadata.blocks_for("png")])


def _animation_chunks(page: Page, options: dict[str, int]) -> Iterator[Chunk]:
    frames, sequence = page.pixels(), 0
    for number, duration_ms in enumerate(page.durations_ms):
        rows, columns = changed_box(frames, number)
        part = frames[number, rows, columns]
        still = to_vips(part, page.metadata.dpi).pngsave_buffer(keep=0, **options)
        chunks = list(_chunks(io.BytesIO(still)))
        if number == 0:
            yield from (chunk for chunk in chunks if chunk[0] in (b"IHDR", b"pHYs"))
            yield b"acTL", struct.pack(">II", len(frames), page.plays)
        delay = Fraction(duration_ms, 1000).limit_denominator(65535 // (duration_ms // 1000 + 1))
        box = part.shape[1], part.shape[0], columns.start, rows.start
        yield b"fcTL", struct.pack(_FRAME_CONTROL, sequence, *box, *delay.as_integer_ratio(), 0, 0)
        data = b"".join(body for name, body in chunks if name == b"IDAT")
        yield (b"fdAT", (sequence + 1).to_bytes(4) + data) if number else (b"IDAT", data)
        sequence += 2 if number else 1
    yield b"IEND", b""


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    (page,), extra = pages, metadata_chunks(pages[0].metadata)
    up, adaptive = 0x20, 0xF8  # libvips's flags for row filters
    level, filters = ((2, up), (6, adaptive), (9, adaptive))[encoding.effort]
    options = {"compression": level, "filter": filters}
    if page.durations_ms:
        with path.open("wb") as file:
            file.seek(len(extra))
            png.write_chunks(file, _animation_chunks(page, options))
    else:
        vips_save(to_vips(page.pixels()[0], page.metadata.dpi), "png", path, len(extra), **options)
    if extra:  # the header moves to the start, and the metadata takes the room after it
        with path.open("rb+") as file:
            file.seek(len(extra))
            header = file.read(HEADER_END)
            file.seek(0)
            file.write(header + extra)
