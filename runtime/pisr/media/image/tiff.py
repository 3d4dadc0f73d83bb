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
from pisr.media.image.orientation import FLIPS
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import from_vips, to_vips, vips_load, vips_save

Tags = dict[int, dict[str, Any]]

_DESCRIPTION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _JPEG_TABLES = 270, 282, 283, 296, 347
_XMP, _IPTC, _PHOTOSHOP, _ICC, _LAYERS = 700, 33723, 34377, 34675, 37724
_SHAPE = 256, 257, 258, 262, 274, 277  # width, height, bits, colour space, orientation, samples
_BYTE, _LONG, _UNDEFINED, _CMYK = 1, 4, 7, 5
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
    except (tifftools.TifftoolsError, TypeError) as error:
        raise ValueError(error) from error


def _descriptive(tags: Tags) -> Tags:
    """The tags that EXIF and TIFF share: the author, date, camera, place and all unknown ones."""
    left_out = {*exif.LAYOUT_TAGS, _LAYERS}
    if re.search(r'^\{"shape"|<OME ', str(tags.get(_DESCRIPTION, {}).get("data"))):
        left_out.add(_DESCRIPTION)  # scientific programs note the size there
    return {number: tag for number, tag in tags.items() if number not in left_out and "data" in tag}


def _values(tags: Tags, number: int, default: Any = b"") -> Any:
    return tags.get(number, {}).get("data") or default


def _blob(tags: Tags, number: int, big_endian: bool = False) -> bytes:
    """Programs store these as bytes, as text or, for IPTC, as 32-bit numbers."""
    values = _values(tags, number)
    if tags.get(number, {}).get("datatype") == _LONG:
        return b"".join(value.to_bytes(4, "big" if big_endian else "little") for value in values)
    return values.encode() if isinstance(values, str) else bytes(values)


def _metadata(directory: dict[str, Any]) -> Metadata:
    tags, block = directory["tags"], io.BytesIO()
    if descriptive := _descriptive(tags):
        tifftools.write_tiff([directory | {"tags": descriptive}], block, bigtiff=False)
    iptc, records = _blob(tags, _PHOTOSHOP), _blob(tags, _IPTC, directory["bigEndian"])
    if records and _IPTC_RESOURCE not in iptc:
        iptc += _IPTC_RESOURCE + len(records).to_bytes(4) + records + bytes(len(records) % 2)
    ratios = (_values(tags, number, [0, 1]) for number in (_X_RESOLUTION, _Y_RESOLUTION))
    across, down = (ratio[0] / ([*ratio, 1][1] or 1) for ratio in ratios)
    return Metadata(
        icc=_blob(tags, _ICC),
        exif=block.getvalue(),
        xmp=_blob(tags, _XMP),
        iptc=iptc,
        dpi=dots_per_inch(across, down, {2: 1, 3: 2.54}.get(_values(tags, _UNIT, [2])[0])),
        blocks=(Block("Photoshop layers"),) * (_LAYERS in tags),
    )


def _page(data: bytes, number: int, directory: dict[str, Any]) -> Page:
    tags = directory["tags"]
    width, height, bits, colours, orientation, samples = (
        int(_values(tags, tag, [1])[0]) for tag in _SHAPE
    )
    table = _blob(tags, _JPEG_TABLES).partition(b"\xff\xdb")[2][2:]
    return Page(
        pixels=lambda: from_vips(vips_load("tiff", data, page=number)),
        size=(width, height),
        orientation=orientation if orientation in FLIPS else 1,
        alpha=samples in (2, 5) if colours == _CMYK else samples in (2, 4),
        bits=16 if bits > 8 else 8,
        metadata=_metadata(directory),
        jpeg_quality=table_quality(table) if table else None,
        notes=("CMYK converted to sRGB",) * (colours == _CMYK),
    )


def read(data: bytes) -> list[Page]:
    directories = _directories(data, vips_load("tiff", data).get("n-pages"))
    return [_page(data, number, directory) for number, directory in enumerate(directories)]


def read_written(path: Path) -> list[Page]:
    with path.open("rb") as file:
        return [_page(b"", 0, directory) for directory in tifftools.read_tiff(file)["ifds"]]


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
