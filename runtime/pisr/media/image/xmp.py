"""Edit the XMP properties that depend on an image's size, and leave every other byte alone.

Patterns stand in for an XML parser, since many real packets are not well-formed.
"""

import re
from collections.abc import Callable

from pisr.media.check import Size
from pisr.media.image.orientation import upright_area

_NUMBER = rb"\s*-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?\s*"
_ATTACHMENTS = (
    rb"(?:G?Container:Directory|hdrgm:\w+|HDRGainMap:\w+|xmpNote:HasExtendedXMP"
    rb"|\w*Camera:(?:MotionPhoto|MicroVideo)\w*)"
)


def _property(name: bytes, value: bytes = _NUMBER) -> bytes:
    """A pattern for an attribute or a simple element, whose second group is the value."""
    return rb"([\s<]" + name + rb"""(?:\s*=\s*["']|\s*>))(""" + value + rb""")(?=["'<])"""


def _element(name: bytes) -> bytes:
    return rb"(?s)<(" + name + rb")(?:\s[^<>]*?)?(?:/>|(?<!/)>.*?</\1\s*>)"


def _edit(xmp: bytes, name: bytes, change: Callable[[float], float]) -> bytes:
    return re.sub(_property(name), lambda m: m[1] + b"%.9g" % change(float(m[2])), xmp)


def _set(xmp: bytes, name: bytes, value: float) -> bytes:
    return _edit(xmp, name, lambda _: value)


def _scale(xmp: bytes, name: bytes, factor: float) -> bytes:
    return _edit(xmp, name, lambda pixels: round(pixels * factor))


def _upright_region(match: re.Match[bytes], orientation: int) -> bytes:
    """A region of the Metadata Working Group: a point, a circle or a rectangle."""
    text, names = match[0], [rb"[\w-]+:" + letter for letter in (b"x", b"y", b"w", b"h")]
    area = [float(found[2]) for name in names if (found := re.search(_property(name), text))]
    if len(area) in (2, 4):
        for name, value in zip(names, upright_area(area, orientation), strict=False):
            text = _set(text, name, value)
    return text


def _upright_rectangle(match: re.Match[bytes], orientation: int) -> bytes:
    """A region of Microsoft's, which gives its corner where the other kind gives its centre."""
    left, top, width, height = map(float, match[2].split(b","))
    x, y, width, height = upright_area(
        [left + width / 2, top + height / 2, width, height], orientation
    )
    return match[1] + b"%.6f, %.6f, %.6f, %.6f" % (x - width / 2, y - height / 2, width, height)


def resized(xmp: bytes, orientation: int, old: Size, new: Size) -> bytes:
    """See Metadata.resized."""
    if not xmp:
        return xmp
    xmp = _set(xmp, b"(?:exif:PixelXDimension|tiff:ImageWidth)", new[0])
    xmp = _set(xmp, b"(?:exif:PixelYDimension|tiff:Image(?:Length|Height))", new[1])
    xmp = _scale(xmp, rb"GPano:\w+(?:Width|Left)Pixels", new[0] / old[0])
    xmp = _scale(xmp, rb"GPano:\w+(?:Height|Top)Pixels", new[1] / old[1])
    xmp = re.sub(
        _element(rb"[\w-]+:AppliedToDimensions"),
        lambda m: _set(_set(m[0], rb"[\w-]+:w", new[0]), rb"[\w-]+:h", new[1]),
        xmp,
    )
    if orientation > 1:
        xmp = _set(xmp, b"tiff:Orientation", 1)
        xmp = re.sub(_element(rb"[\w-]+:Area"), lambda m: _upright_region(m, orientation), xmp)
        rectangle = _property(b"MPReg:Rectangle", b",".join([_NUMBER] * 4))
        xmp = re.sub(rectangle, lambda m: _upright_rectangle(m, orientation), xmp)
        xmp = re.sub(_element(rb"x[am]p:Thumbnails"), b"", xmp)
    return xmp


def with_item_length(xmp: bytes, old: int, new: int) -> bytes:
    """For an attached image whose number of bytes has changed."""
    return _edit(xmp, rb"\w*Item:Length", lambda length: new if length == old else length)


def without_attachments(xmp: bytes) -> bytes:
    """Without what points at a gain map, a motion photo's clip or further XMP."""
    if not xmp:
        return xmp
    xmp = re.sub(_element(_ATTACHMENTS), b"", xmp)
    return re.sub(rb"\s" + _ATTACHMENTS + rb"""\s*=\s*(?:"[^"]*"|'[^']*')""", b"", xmp)
