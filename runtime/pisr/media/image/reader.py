"""Open an image file of any format."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pyvips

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


def codec_module(codec: str) -> ModuleType:
    """Each is imported when it is needed, since some bring a library of their own."""
    return import_module(f"pisr.media.image.{codec}")


def read_pages(source: Source) -> list[Page]:
    """Only the headers are parsed, so that a huge image can be refused before it is decoded."""
    codec = source.image_codec
    if codec is None:
        what = "is not an image" if source.head else "is empty"
        raise PisrError(f"{source} {what}; give a PNG, JPEG, WebP, TIFF, BMP, GIF, AVIF or HEIC")
    data = source.read()
    with wrap_read_errors(source), needs_extra("heic", f"reading {source}"):
        pages: list[Page] = codec_module(codec).read(data)
        if not pages or not all(min(page.size) > 0 for page in pages):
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
