"""Open an image file of any format."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pyvips

from pisr.media import formats
from pisr.media.image import exif
from pisr.media.image.page import Page
from pisr.media.image.pixels import on_white, to_8_bits, upright
from pisr.media.source import Source
from pisr.runtime.arrays import Array, Pixels
from pisr.runtime.errors import PisrError, first_line, lacks_memory, needs_extra

# What the decoders, encoders and parsers raise over data that they cannot take.
DATA_ERRORS = (
    pyvips.Error,
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    struct.error,
)


@contextmanager
def wrap_read_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except DATA_ERRORS as error:
        if isinstance(error, PisrError) or lacks_memory(error):
            raise
        cause = first_line(getattr(error, "detail", None) or error)
        raise PisrError(
            f"{source} is truncated, damaged or of an unusual kind ({cause}); "
            "get a whole copy, or save it again as PNG"
        ) from error


def parse(codec: str, data: bytes) -> list[Page]:
    """The pages' headers, by the same rules in every format."""
    pages = []
    for page in import_module(f"pisr.media.image.{codec}").read(data):
        metadata = page.metadata
        # A CMYK profile is applied in decoding, and viewers ignore a damaged one.
        icc = metadata.icc if metadata.icc[16:20] in (b"RGB ", b"GRAY") else b""
        dpi = metadata.dpi or (exif.dots_per_inch(metadata.exif) if metadata.exif else None)
        pages.append(replace(page, metadata=replace(metadata, icc=icc, dpi=dpi)))
    return pages


def read_pages(source: Source) -> list[Page]:
    """Only the headers are parsed, so that a huge image can be refused before it is decoded."""
    codec = formats.image_codec(source.head)
    if codec is None:
        what = "is not an image" if source.head else "is empty"
        raise PisrError(f"{source} {what}; give a PNG, JPEG, WebP, TIFF, BMP, GIF, AVIF or HEIC")
    data = source.read()
    with wrap_read_errors(source), needs_extra("heic", f"reading {source}"):
        pages = parse(codec, data)
        if not all(min(page.size) > 0 for page in pages):
            raise ValueError("it has no pixels")
        return pages


def decode(source: Source, page: Page) -> Array:
    """The upright frames."""
    with wrap_read_errors(source):
        return upright(page.pixels(), page.orientation)


def read_rgb(path: Path, max_pixels: int) -> Pixels:
    """The first frame as 8-bit RGB, or as one plane if it is grey."""
    source = Source(path)
    page = read_pages(source)[0]
    if page.size[0] * page.size[1] * page.frames > max_pixels:
        raise PisrError(f"{path} is over {max_pixels / 1e6:g} megapixels; cut it into parts")
    frame: Pixels = to_8_bits(on_white(decode(source, page)[0]))
    return frame[..., 0] if frame.shape[2] == 1 else frame
