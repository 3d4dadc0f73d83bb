"""Read and edit EXIF in place. Nothing moves, so unknown tags and maker notes stay valid."""

import struct
from contextlib import suppress
from typing import NamedTuple

from pisr.media.check import Size
from pisr.media.image.orientation import FLIPS, upright_area

PREFIX = b"Exif\0\0"
# The TIFF tags that describe how pixels are stored, or that Metadata has another field for.
LAYOUT_TAGS = {
    *range(254, 267), 273, 274, *range(277, 285), *range(288, 294), 296, 301, 317, *range(320, 333),
    *range(338, 343), 346, 347, *range(512, 522), *range(529, 533), 700, 33723, 34377, 34675,
}  # fmt: skip
_WIDTH, _HEIGHT, _ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT = 256, 257, 274, 282, 283, 296
_THUMBNAIL_START, _THUMBNAIL_LENGTH, _EXIF_DIRECTORY = 513, 514, 34665
_SUBJECT_AREA, _SUBJECT_LOCATION, _PIXEL_X, _PIXEL_Y = 37396, 41492, 40962, 40963
_GEO_PIXEL_SCALE, _GEO_TIE_POINTS, _GEO_TRANSFORM = 33550, 33922, 34264
_LONG = 4
_CODES = {1: "B", 3: "H", _LONG: "I", 5: "II", 7: "B", 9: "i", 12: "d", 13: "I"}  # struct's


class Entry(NamedTuple):
    at: int
    layout: str  # of its values, for struct
    values_at: int


class Directory:
    """One TIFF directory, by default the first. Whatever is damaged is taken as absent."""

    def __init__(self, data: bytes | bytearray, at: int | None = None) -> None:
        self.data, self.order = data, "<" if data[:2] == b"II" else ">"
        self.entries: dict[int, Entry] = {}
        self.end = 0  # where the offset of the next directory lies
        with suppress(struct.error):
            at = self._unpack("I", 4)[0] if at is None else at
            count = self._unpack("H", at)[0] if at else 0
            for entry in range(at + 2, at + 2 + 12 * count, 12):
                tag, kind, length, offset = self._unpack("HHII", entry)
                code = _CODES.get(kind, "")
                layout = f"{self.order}{length * len(code)}{code[:1] or 'B'}"
                values_at = entry + 8 if struct.calcsize(layout) <= 4 else offset
                self.entries[tag] = Entry(entry, layout, values_at)
                self.end = entry + 12

    def _unpack(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self.order + layout, self.data, at)

    def get(self, tag: int) -> tuple[float, ...]:
        with suppress(KeyError, struct.error):
            entry = self.entries[tag]
            return struct.unpack_from(entry.layout, self.data, entry.values_at)
        return ()

    def number(self, tag: int, default: int = 0) -> int:
        return int((self.get(tag) or (default,))[0])

    def put(self, tag: int, *values: float) -> None:
        """Overwrite a tag's values, if it is there and they fit."""
        assert isinstance(self.data, bytearray)
        with suppress(KeyError, struct.error):
            entry = self.entries[tag]
            numbers = values if entry.layout.endswith("d") else map(round, values)
            packed = struct.pack(entry.layout, *numbers)
            struct.pack_into(f"{len(packed)}s", self.data, entry.values_at, packed)

    def put_long(self, tag: int, value: int) -> None:
        assert isinstance(self.data, bytearray)
        if entry := self.entries.get(tag):
            struct.pack_into(self.order + "HII", self.data, entry.at + 2, _LONG, 1, value)


def has_content(data: bytes) -> bool:
    return not Directory(data).entries.keys() <= LAYOUT_TAGS


def orientation(data: bytes) -> int:
    number = Directory(data).number(_ORIENTATION) if data else 1
    return number if number in FLIPS else 1


def dots_per_inch(data: bytes) -> tuple[float, float] | None:
    first = Directory(data)
    across, down = first.get(_X_RESOLUTION), first.get(_Y_RESOLUTION)
    per_inch = {2: 1, 3: 2.54}.get(first.number(_UNIT, 2))
    if per_inch and len(across) == len(down) == 2 and all(across + down):
        return across[0] / across[1] * per_inch, down[0] / down[1] * per_inch
    return None


def _remove_thumbnail(data: bytearray, first: Directory) -> None:
    if first.end and len(link := data[first.end : first.end + 4]) == 4:
        second = Directory(data, struct.unpack(first.order + "I", link)[0])
        start = second.number(_THUMBNAIL_START)
        span = slice(start, start + second.number(_THUMBNAIL_LENGTH) if start else 0)
        data[span] = bytes(len(data[span]))
        data[first.end : first.end + 4] = bytes(4)


def resized(original: bytes, orientation: int, old: Size, new: Size) -> bytes:
    """See Metadata.resized."""
    if not original:
        return original
    data = bytearray(original)
    first = Directory(data)
    photo = Directory(data, first.number(_EXIF_DIRECTORY))
    first.put(_ORIENTATION, 1)
    if orientation > 1:
        _remove_thumbnail(data, first)
    if orientation > 4:
        across, down = first.get(_X_RESOLUTION), first.get(_Y_RESOLUTION)
        first.put(_X_RESOLUTION, *down)
        first.put(_Y_RESOLUTION, *across)
    for side, first_tag, photo_tag in zip(
        new, (_WIDTH, _HEIGHT), (_PIXEL_X, _PIXEL_Y), strict=True
    ):
        first.put_long(first_tag, side)
        photo.put_long(photo_tag, side)

    stored = old[::-1] if orientation > 4 else old
    for tag in (_SUBJECT_AREA, _SUBJECT_LOCATION):  # a point, a circle or a rectangle
        if 2 <= len(values := photo.get(tag)) <= 4:
            area = [*values, values[2]] if len(values) == 3 else values
            shares = upright_area([v / stored[i % 2] for i, v in enumerate(area)], orientation)
            photo.put(tag, *(shares[i] * new[i % 2] for i in range(len(values))))

    # A GeoTIFF covers the same ground with smaller pixels.
    x, y = new[0] / old[0], new[1] / old[1]
    for tag, factors in (
        (_GEO_PIXEL_SCALE, (1 / x, 1 / y, 1)),
        (_GEO_TIE_POINTS, (x, y, 1, 1, 1, 1)),
        (_GEO_TRANSFORM, (1 / x, 1 / y, 1, 1)),
    ):
        if values := first.get(tag):
            first.put(tag, *(value * factors[i % len(factors)] for i, value in enumerate(values)))
    return bytes(data)
