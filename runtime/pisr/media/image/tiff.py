"""TIFF. libvips does the pixels of one page at a time, and tifftools the tags."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tifftools

from pisr.media.image import exif
from pisr.media.image.compression import table_quality
from pisr.media.image.metadata import Block, Metadata, dots_per_inch
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import from_vips, to_vips, vips_field, vips_load, vips_save

Tags = dict[int, dict[str, Any]]

_DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _JPEG_TABLES = 270, 282, 283, 296, 347
_XMP, _IPTC, _PHOTOSHOP, _ICC, _LAYERS = 700, 33723, 34377, 34675, 37724
_BYTE, _UNDEFINED = 1, 7
_IPTC_RESOURCE = b"8BIM\4\4\0\0"


class _Guarded(io.BytesIO):
    """tifftools would follow a damaged file's loop of directories for ever."""

    def __init__(self, data: bytes, pages: int) -> None:
        super().__init__(data)
        self._visits, self._limit = Counter[int](), 10 * pages

    def seek(self, at: int, whence: int = 0, /) -> int:
        self._visits[at] += 1
        if at and self._visits[at] > self._limit:
            raise ValueError("its directories form a loop")
        return super().seek(at, whence)


def _directories(data: bytes, pages: int = 1) -> list[dict[str, Any]]:
    try:
        return list(tifftools.read_tiff(_Guarded(data, pages))["ifds"])
    except tifftools.TifftoolsError as error:
        raise ValueError(error) from error


def _descriptive(tags: Tags) -> Tags:
    """The tags that EXIF and TIFF share: the author, date, camera, place and all unknown ones."""
    left_out = {*exif.LAYOUT_TAGS, _LAYERS}
    if re.search(r'^\{"shape"|<OME ', str(tags.get(_DESCRIPTION, {}).get("data"))):
        left_out.add(_DESCRIPTION)  # scientific programs note the size there
    return {number: tag for number, tag in tags.items() if number not in left_out and "data" in tag}


def _metadata(directory: dict[str, Any], image: Any) -> Metadata:
    tags, block = directory["tags"], io.BytesIO()
    if descriptive := _descriptive(tags):
        tifftools.write_tiff([directory | {"tags": descriptive}], block, bigtiff=False)
    iptc = vips_field(image, "photoshop-data")
    if (records := vips_field(image, "iptc-data")) and _IPTC_RESOURCE not in iptc:
        iptc += _IPTC_RESOURCE + len(records).to_bytes(4) + records + bytes(len(records) % 2)
    dpi = None
    if _X_RESOLUTION in tags and _Y_RESOLUTION in tags:
        has_unit = tags.get(_UNIT, {}).get("data") != [1]
        dpi = dots_per_inch(image.xres, image.yres, 25.4 if has_unit else None)
    return Metadata(
        icc=vips_field(image, "icc-profile-data"),
        exif=block.getvalue(),
        xmp=vips_field(image, "xmp-data"),
        iptc=iptc,
        dpi=dpi,
        blocks=(Block("Photoshop layers"),) * (_LAYERS in tags),
    )


def _page(data: bytes, number: int, directory: dict[str, Any]) -> Page:
    image = vips_load("tiff", data, page=number)
    tables = bytes(directory["tags"].get(_JPEG_TABLES, {}).get("data", b""))
    table = tables.partition(b"\xff\xdb")[2][2:]
    converted = image.interpretation in ("cmyk", "lab", "labq", "labs")
    return Page(
        pixels=lambda: from_vips(vips_load("tiff", data, page=number)),
        size=(image.width, image.height),
        orientation=vips_field(image, "orientation", 1),
        alpha=bool(image.hasalpha()),
        bits=16 if image.format == "ushort" else 8,
        metadata=_metadata(directory, image),
        jpeg_quality=table_quality(table) if table else None,
        notes=(f"{'CMYK' if image.interpretation == 'cmyk' else 'Lab'} converted to sRGB",)
        * converted,
    )


def read(data: bytes) -> list[Page]:
    directories = _directories(data, vips_load("tiff", data).get("n-pages"))
    return [_page(data, number, directory) for number, directory in enumerate(directories)]


def _tags(metadata: Metadata) -> Tags:
    tags: Tags = {}
    if exif.has_content(metadata.exif):
        tags = _descriptive(_directories(metadata.exif)[0]["tags"])
    resource = metadata.iptc.partition(_IPTC_RESOURCE)[2]
    records = resource[4 : 4 + int.from_bytes(resource[:4])]
    blobs = {_XMP: metadata.xmp, _IPTC: records, _PHOTOSHOP: metadata.iptc, _ICC: metadata.icc}
    for number, blob in blobs.items():
        if blob and number in (_XMP, _PHOTOSHOP):
            tags[number] = {"datatype": _BYTE, "data": list(blob)}
        elif blob:
            tags[number] = {"datatype": _UNDEFINED, "data": blob}
    return tags


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    directories = []
    for page in pages:
        frame, tags = page.pixels()[0], _tags(page.metadata)
        image, level = to_vips(frame, page.metadata.dpi), (1, 6, 9)[encoding.effort]
        options = {"compression": "deflate", "level": level, "bigtiff": frame.nbytes > 3e9}
        vips_save(image, "tiff", path, resunit="inch", **options)
        if len(pages) == 1 and not tags:
            return
        (directory,) = _directories(path.read_bytes())
        directories.append(directory | {"tags": tags | directory["tags"]})
    with path.open("wb") as file:
        tifftools.write_tiff(directories, file)
