"""The file formats: their endings, their first bytes, and what each image format can hold."""

import re
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class ImageFormat:
    name: str
    codec: str  # its module in pisr.media.image
    max_side: int
    metadata: tuple[str, ...]  # the fields of Metadata that it holds
    alpha: bool = True
    grey: bool = True
    bits: int = 8
    animation: bool = False
    pages: bool = False
    max_bytes: tuple[tuple[str, int], ...] = ()  # for some of those fields


_COMMON = ("icc", "exif", "xmp")
_PNG = ImageFormat(
    "PNG", "png", 1_000_000, (*_COMMON, "cicp", "comments", "dpi"), bits=16, animation=True
)
_JPEG = ImageFormat(
    "JPEG",
    "jpeg",
    65500,
    (*_COMMON, "iptc", "comments", "dpi"),
    alpha=False,
    max_bytes=(("exif", 65527), ("xmp", 65504)),
)
_TIFF = ImageFormat("TIFF", "tiff", 1_000_000, (*_COMMON, "iptc", "dpi"), bits=16, pages=True)
WRITABLE = {
    ".png": _PNG,
    ".apng": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".jpe": _JPEG,
    ".jfif": _JPEG,
    ".mpo": replace(_JPEG, pages=True),
    ".webp": ImageFormat("WebP", "webp", 16383, _COMMON, grey=False, animation=True),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".bmp": ImageFormat("BMP", "bmp", 1_000_000, ("dpi",), alpha=False),
    ".gif": ImageFormat("GIF", "gif", 65535, ("xmp", "comments"), grey=False, animation=True),
    ".avif": ImageFormat("AVIF", "avif", 16384, _COMMON, grey=False, bits=12, animation=True),
}
IMAGE_SUFFIXES = {*WRITABLE, ".heic", ".heif", ".hif"}

VIDEO_WRITABLE = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv")
VIDEO_SUFFIXES = {
    *VIDEO_WRITABLE,
    *[
        ".3g2",
        ".3gp",
        ".asf",
        ".avi",
        ".divx",
        ".dv",
        ".f4v",
        ".flv",
        ".m2t",
        ".m2ts",
        ".m2v",
        ".mod",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
    ],
    *[".nut", ".ogv", ".qt", ".rm", ".rmvb", ".tod", ".ts", ".vob", ".vro", ".wtv", ".y4m"],
}

_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "gif": rb"GIF8",
    "bmp": rb"BM....\0\0\0\0",
    "avif": rb"....ftyp(.{4}){0,12}?avi[fs]",
    "heic": rb"....ftyp(hei.|hev.|mif1|msf1)",
}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def image_codec(head: bytes) -> str | None:
    """The format of the file that starts so, or None if it is not an image."""
    matches = (codec for codec, mark in _SIGNATURES.items() if re.match(mark, head, re.DOTALL))
    return next(matches, None)
