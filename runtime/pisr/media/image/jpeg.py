"""JPEG, with what follows its image: further views (MPO), a gain map or a motion photo's clip."""

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import cv2

from pisr.media.image import exif, xmp
from pisr.media.image.compression import table_quality
from pisr.media.image.metadata import Block, Metadata, dots_per_inch
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import from_vips, to_vips, upright, vips_load, vips_save
from pisr.runtime.arrays import Array

_MAX_SEGMENT_BYTES, _PART_BYTES = 65533, 65500
_SMALL_BYTES = 3_000_000
_START, _MARKER = b"\xff\xd8", re.compile(rb"\xff[^\0\xff\x01\xd0-\xd8]")
_APP0, _APP1, _APP2, _APP13, _COMMENT, _TABLES, _END = 0xE0, 0xE1, 0xE2, 0xED, 0xFE, 0xDB, 0xD9
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_XMP, _ICC, _IPTC = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"Photoshop 3.0\0"
_JFIF, _INDEX, _INDEX_ENTRIES = b"JFIF\0", b"MPF\0", 0xB002
_PREVIEW, _VIEW, _PRIMARY = 0x010000, 0x020003, 0x030000  # types of image in the index
_GAIN_MAP = re.compile(rb"hdr-gain-map|urn:iso:std:iso:ts:21496|HDRGainMap")
_IMAGE, _TRAILER = b"image", b"trailer"  # the names of the blocks that follow the main image


class _Segment(NamedTuple):
    marker: int
    at: int  # of the body
    body: bytes


def _segments(data: bytes) -> tuple[list[_Segment], int]:
    """The first image's segments, and where it ends."""
    segments, at = list[_Segment](), 2
    while found := _MARKER.search(data, at):
        if (marker := found[0][1]) == _END:
            return segments, found.end()
        start = found.end() + 2
        at = found.end() + int.from_bytes(data[found.end() : start])
        segments.append(_Segment(marker, start, data[start:at]))
    return segments, len(data)


def _metadata(segments: list[_Segment]) -> Metadata:
    rest = [segment for segment in segments if segment.marker >= _APP0]

    def take(marker: int, prefix: bytes, most: int | None = None) -> list[bytes]:
        found = [s for s in rest if s.marker == marker and s.body.startswith(prefix)][:most]
        rest[:] = [segment for segment in rest if segment not in found]
        return [segment.body[len(prefix) :] for segment in found]

    dpi = None
    for jfif in take(_APP0, _JFIF):
        unit, across, down = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
        dpi = dots_per_inch(across, down, {1: 1, 2: 2.54}.get(unit))
    take(_APP0, b"JFXX")  # a thumbnail
    take(0xEE, b"Adobe")  # how the old pixels were stored
    # A signature of the old pixels would mark the new ones as forged.
    signed = [Block("content credentials")] if take(0xEB, b"JP") else []
    metadata = Metadata(
        icc=b"".join(part[2:] for part in sorted(take(_APP2, _ICC))),
        exif=b"".join(take(_APP1, exif.PREFIX, 1)),
        xmp=b"".join(take(_APP1, _XMP, 1)),
        iptc=b"".join(take(_APP13, _IPTC)),
        comments=tuple(
            text.rstrip(b"\0").decode(errors="surrogateescape") for text in take(_COMMENT, b"")
        ),
        dpi=dpi,
    )
    blocks = [
        Block(_segment_kind(segment.body), "jpeg", bytes([segment.marker]), segment.body)
        for segment in rest
    ]
    return replace(metadata, blocks=(*blocks, *signed))


def _segment_kind(body: bytes) -> str:
    if body.startswith((_INDEX, b"urn:iso")):  # these only describe the attached images
        return ""
    return "extended XMP" if body.startswith(b"http://ns.adobe.com/xmp/") else "application data"


def _page(data: bytes, segments: list[_Segment]) -> Page:
    frame = next((segment.body for segment in segments if segment.marker in _FRAMES), None)
    if frame is None:
        raise ValueError("it has no frame header")
    height, width, channels = struct.unpack_from(">xHHB", frame)
    tables = [segment.body for segment in segments if segment.marker == _TABLES]
    metadata = _metadata(segments)
    return Page(
        pixels=lambda: from_vips(vips_load("jpeg", data, unlimited=True)),
        size=(width, height),
        orientation=exif.orientation(metadata.exif),
        metadata=metadata,
        jpeg_quality=table_quality(tables[0]) if tables else None,
        notes=("CMYK converted to sRGB",) * (channels == 4),
    )


def _index_entries(body: bytes) -> tuple[str, range]:
    """An MPF segment's layout of (type, size, offset), and where each image's entry lies."""
    index = exif.Directory(body[len(_INDEX) :])
    size = len(index.get(_INDEX_ENTRIES)) if body.startswith(_INDEX) else 0
    start = len(_INDEX) + index.entries[_INDEX_ENTRIES].values_at if size else 0
    return f"{index.order}III", range(start, start + size - 15, 16)


def _attached_images(data: bytes, segments: list[_Segment]) -> list[tuple[int, slice]]:
    """The type and place of each image after the first. Editors often leave a stale index."""
    for segment in segments:
        if segment.marker == _APP2 and segment.body.startswith(_INDEX):
            layout, entries = _index_entries(segment.body)
            images = []
            for at in entries[1:]:
                kind, size, offset = struct.unpack_from(layout, segment.body, at)
                start = segment.at + len(_INDEX) + offset
                if data.startswith(_START, start):
                    images.append((kind & 0xFF0000, slice(start, start + size)))
            return images
    return []


def read(data: bytes) -> list[Page]:
    segments, end = _segments(data)
    first, others, blocks = _page(data, segments), [], []
    for kind, place in _attached_images(data, segments):
        image, end = data[place], max(end, place.stop)
        parts = _segments(image)[0]
        page = _page(image, parts)
        if any(_GAIN_MAP.search(part.body) for part in parts):
            name = "HDR gain map"
        elif kind == _VIEW & 0xFF0000 or (
            kind == 0 and page.size == first.size and not page.metadata.xmp
        ):
            name = "view"
        else:
            name = "" if kind == _PREVIEW else "attached image"
        others.append(page)
        blocks.append(Block(name, "jpeg", _IMAGE, image))
    views = len(list(takewhile(lambda block: block.kind == "view", blocks)))
    if (trailer := data[end:]).strip(b"\0\xff\r\n "):
        name = "motion photo's clip" if b"ftyp" in trailer else "trailing data"
        blocks.append(Block(name, "jpeg", _TRAILER, trailer))
    metadata = replace(first.metadata, blocks=(*first.metadata.blocks, *blocks[views:]))
    return [replace(first, metadata=metadata), *others[:views]]


def _head(metadata: Metadata) -> bytes:
    """The start of a file, up to its tables."""

    def parts(data: bytes) -> list[bytes]:
        return [data[at : at + _PART_BYTES] for at in range(0, len(data), _PART_BYTES)]

    density = [min(max(round(dots), 1), 65535) for dots in metadata.dpi or (1, 1)]
    segments = [(_APP0, _JFIF + struct.pack(">3B2H2x", 1, 1, bool(metadata.dpi), *density))]
    for prefix, data in ((exif.PREFIX, metadata.exif), (_XMP, metadata.xmp)):
        if data and len(prefix + data) <= _MAX_SEGMENT_BYTES:
            segments.append((_APP1, prefix + data))
    icc = parts(metadata.icc)
    segments += [(_APP2, _ICC + bytes([n, len(icc)]) + part) for n, part in enumerate(icc, 1)]
    segments += [(_APP13, _IPTC + part) for part in parts(metadata.iptc)]
    segments += [(b.name[0], b.body) for b in metadata.blocks_for("jpeg") if len(b.name) == 1]
    for comment in metadata.comments:
        text = comment.encode(errors="surrogateescape")
        segments += [(_COMMENT, part) for part in parts(text)]
    return _START + b"".join(
        struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments
    )


def _encoded(frame: Array, encoding: Encoding) -> bytes:
    """What follows the head of a file."""
    quality = encoding.quality or 100
    full, half = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    options = (
        *(cv2.IMWRITE_JPEG_QUALITY, quality),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, full if quality >= 90 else half),  # as libvips chooses
        *(cv2.IMWRITE_JPEG_OPTIMIZE, int(encoding.effort > 0)),
        *(cv2.IMWRITE_JPEG_PROGRESSIVE, int(encoding.effort > 1)),
    )
    bgr = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if frame.shape[2] == 3 else frame
    data = cv2.imencode(".jpg", bgr, options)[1].tobytes()
    return data[data.index(bytes([0xFF, _TABLES])) :]


def _whole_file(page: Page, encoding: Encoding) -> bytes:
    return _head(page.metadata) + _encoded(page.pixels()[0], encoding)


def with_upright_attachments(metadata: Metadata, orientation: int) -> Metadata:
    """A gain map or preview is stretched over the main image, so it only has to turn with it."""
    blocks, packet = list(metadata.blocks), metadata.xmp
    for number, block in enumerate(blocks):
        if block.name == _IMAGE:
            page = read(block.body)[0]
            page = page.with_pixels(upright(page.pixels(), orientation))
            page = replace(page, metadata=page.metadata.resized(orientation, page.size, page.size))
            blocks[number] = block._replace(body=_whole_file(page, Encoding(quality=95, effort=0)))
            packet = xmp.with_item_length(packet, len(block.body), len(blocks[number].body))
    return replace(metadata, blocks=tuple(blocks), xmp=packet)


def _with_index(metadata: Metadata, views: int, count: int) -> Metadata:
    """With the input's index of images if it lists `count`, else a new one. It comes last."""
    old = [block for block in metadata.blocks if block.body.startswith(_INDEX)]
    index = [block for block in old if len(_index_entries(block.body)[1]) == count][:1]
    if not index:
        tags = (0xB000, 7, 4, b"0100", 0xB001, 4, 1, count, _INDEX_ENTRIES, 7, 16 * count, 50)
        body = struct.pack(">4sIHHHI4sHHIIHHII4x", b"MM\0*", 8, 3, *tags)  # a TIFF directory
        kinds = [_PRIMARY, *[_VIEW] * views] + [0] * (count - 1 - views)
        body += b"".join(struct.pack(">I12x", kind) for kind in kinds)
        index = [Block("", "jpeg", bytes([_APP2]), _INDEX + body)]
    others = [block for block in metadata.blocks if block not in old]
    return replace(metadata, blocks=(*others, *index * (count > 1)))


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    first, *views = pages
    blocks = first.metadata.blocks_for("jpeg")
    images = [_whole_file(view, encoding) for view in views]
    images += [block.body for block in blocks if block.name == _IMAGE]
    metadata = _with_index(first.metadata, len(views), 1 + len(images))
    head = bytearray(_head(metadata))
    frame = first.pixels()[0]
    if frame.nbytes < _SMALL_BYTES:  # OpenCV starts sooner, but needs a copy of the pixels
        path.write_bytes(head + _encoded(frame, encoding))
    else:
        options = {"optimize_coding": encoding.effort > 0, "interlace": encoding.effort > 1}
        offset = len(head) - len(_START)
        vips_save(to_vips(frame), "jpeg", path, offset, Q=encoding.quality, **options)
    if images:
        index = metadata.blocks[-1].body
        (layout, entries), index_at, start = _index_entries(index), head.rindex(index), 0
        for at, size in zip(entries, [path.stat().st_size, *map(len, images)], strict=True):
            offset = start and start - index_at - len(_INDEX)
            struct.pack_into(layout[:-1], head, index_at + at + 4, size, offset)
            start += size
    with path.open("rb+") as file:
        file.write(head)
        file.seek(0, 2)
        file.writelines([*images, *(block.body for block in blocks if block.name == _TRAILER)])
