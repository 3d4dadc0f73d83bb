"""WebP. libvips encodes each frame as a still, since its animations merge and retime frames."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from pisr.media.image import exif
from pisr.media.image.metadata import Block, Metadata
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import changed_box, from_vips, to_colour, to_vips, vips_load
from pisr.runtime.arrays import Array

_PIXELS = (b"ALPH", b"VP8 ", b"VP8L")
_KNOWN = (*_PIXELS, b"VP8X", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ", b"C2PA")
_ICC, _ALPHA, _EXIF, _XMP, _ANIMATED = 32, 16, 8, 4, 2  # the flags of the VP8X chunk
_NO_BLENDING = b"\2"


def _chunks(data: bytes, at: int) -> Iterator[tuple[bytes, bytes]]:
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        if at + 8 + size > len(data):
            raise ValueError("a chunk runs past its end")
        yield name, data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def _24_bits(*numbers: int) -> bytes:
    return b"".join(min(number, 0xFFFFFF).to_bytes(3, "little") for number in numbers)


def read(data: bytes) -> list[Page]:
    chunks = list(_chunks(data[: 8 + int.from_bytes(data[4:8], "little")], 12))
    named, frames = dict(chunks), [body for name, body in chunks if name == b"ANMF"]
    if header := named.get(b"VP8X"):
        width, height = (1 + int.from_bytes(header[at : at + 3], "little") for at in (4, 7))
        alpha = bool(header[0] & _ALPHA)
    elif b"VP8L" in named:
        bits = int.from_bytes(named[b"VP8L"][1:5], "little")
        width, height, alpha = bits % 16384 + 1, (bits >> 14) % 16384 + 1, bool(bits >> 28 & 1)
    else:
        width, height = (side % 16384 for side in struct.unpack_from("<6xHH", named[b"VP8 "]))
        alpha = False
    blocks = [Block("application data", "webp", *c) for c in chunks if c[0] not in _KNOWN]
    metadata = Metadata(
        icc=named.get(b"ICCP", b""),
        exif=named.get(b"EXIF", b"").removeprefix(exif.PREFIX),
        xmp=named.get(b"XMP ", b""),
        blocks=(*blocks, *[Block("content credentials")] * (b"C2PA" in named)),
    )
    stills = [dict(_chunks(frame, 16)) for frame in frames] or [named]
    durations_ms = [int.from_bytes(frame[12:15], "little") for frame in frames]
    page = Page(
        pixels=lambda: from_vips(vips_load("webp", data, n=-1), len(stills)),
        size=(width, height),
        orientation=exif.orientation(metadata.exif),
        alpha=alpha,
        durations_ms=durations_ms if len(frames) > 1 else (),
        plays=int.from_bytes(named.get(b"ANIM", b"")[4:6], "little"),
        metadata=metadata,
        lossy_bytes=max(len(still.get(b"VP8 ", b"")) for still in stills),
    )
    return [page]


def _encoded(frame: Array, encoding: Encoding) -> bytes:
    """The chunks that hold a frame's pixels."""
    if encoding.quality:
        options = {"Q": encoding.quality, "effort": (4, 5, 6)[encoding.effort]}
    else:
        effort, search = ((0, 0), (3, 50), (5, 90))[encoding.effort]
        options = {"lossless": True, "effort": effort, "Q": search}
    still = to_vips(to_colour(frame)).webpsave_buffer(keep=0, **options)
    return b"".join(_chunk(*chunk) for chunk in _chunks(still, 12) if chunk[0] in _PIXELS)


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    (page,), frames, metadata = pages, pages[0].pixels(), pages[0].metadata
    if page.durations_ms:
        parts = [_chunk(b"ANIM", struct.pack("<4xH", min(page.plays, 65535)))]
        for number, duration_ms in enumerate(page.durations_ms):
            rows, columns = changed_box(frames, number, multiple=2)
            part = frames[number, rows, columns]
            box = columns.start // 2, rows.start // 2, part.shape[1] - 1, part.shape[0] - 1
            body = _24_bits(*box, duration_ms) + _NO_BLENDING + _encoded(part, encoding)
            parts.append(_chunk(b"ANMF", body))
    else:
        parts = [_encoded(frames[0], encoding)]
    after = [(b"EXIF", metadata.exif), (b"XMP ", metadata.xmp)]
    parts += [_chunk(name, body) for name, body in after if body]
    parts += [_chunk(block.name, block.body) for block in metadata.blocks_for("webp")]
    if metadata.icc:
        parts.insert(0, _chunk(b"ICCP", metadata.icc))
    has = metadata.icc, page.alpha, metadata.exif, metadata.xmp, page.durations_ms
    flags = sum(f for f, it in zip((_ICC, _ALPHA, _EXIF, _XMP, _ANIMATED), has, strict=True) if it)
    if flags or len(parts) > 1:
        size = _24_bits(page.size[0] - 1, page.size[1] - 1)
        parts.insert(0, _chunk(b"VP8X", struct.pack("<I", flags) + size))
    path.write_bytes(_chunk(b"RIFF", b"".join([b"WEBP", *parts])))
