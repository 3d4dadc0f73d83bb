"""Read image files. libvips decodes most; Pillow has BMP, HEIC, and animated PNG and AVIF."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from pisr.media.picture import (
    COMMENT,
    ICC,
    PILLOW_NAMES,
    Picture,
    frames_of,
    on_white,
    to_8_bits,
)
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError, first_line, lacks_memory, needs_extra

# Called with (width, height, frames) before anything is decoded; it may raise.
SizeCheck = Callable[[int, int, int], None]

_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "webp": rb"RIFF....WEBP",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "gif": rb"GIF8",
    "bmp": rb"BM....\0\0\0\0",
    "animated avif": rb"....ftypavis",
    "heif": rb"....ftyp(.{4})*?avif",
    "heic": rb"....ftyp(hei.|hev.|mif1|msf1)",
}
_METADATA = re.compile(r"exif-|icc-|xmp-|iptc-|png-comment-|image-description|resolution-unit")


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The chunks before the pixels. libvips shows neither colour chunks nor animation."""
    at = 8
    while (name := data[at + 4 : at + 8]) not in (b"IDAT", b""):
        end = at + 8 + int.from_bytes(data[at : at + 4])
        yield name, data[at + 8 : end]
        at = end + 4


def _jpeg_comment(data: bytes) -> str:
    """libvips passes over it."""
    at = 2
    while data[at : at + 2] not in (b"\xff\xda", b""):
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if data[at : at + 2] == b"\xff\xfe":
            return data[at + 4 : end].rstrip(b"\0").decode(errors="replace")
        at = end
    return ""


def _colour_chunks(kind: str, data: bytes) -> dict[bytes, bytes]:
    if kind == "png":
        return {
            n: body for n, body in _png_chunks(data) if n in (b"gAMA", b"cHRM", b"sRGB", b"cICP")
        }
    # HEIF's colour box has the same codes as PNG's cICP; the low ones all mean sRGB, or nearly.
    box = re.search(rb"colrnclx\0(.)\0(.)", data[:65536], re.DOTALL)
    if kind in ("heif", "heic") and box and (box[1][0] > 6 or box[2][0] in (8, 16, 18)):
        return {b"cICP": box[1] + box[2] + b"\0\1"}
    return {}


def _upright_xmp(xmp: bytes) -> bytes:
    return re.sub(rb"(tiff:Orientation(?:=[\"']|>))\d", rb"\g<1>1", xmp)


def _as_rgb_or_grey(image: Any) -> Any:
    if image.interpretation == "cmyk":
        if image.get_typeof(ICC):
            return image.icc_transform("srgb", embedded=True, intent="relative")
        # With no profile, inks are taken as ideal, as browsers take them.
        peak = 255 if image.format == "uchar" else 65535
        rgb = ((peak - image[:3]) * (peak - image[3]) / peak + 0.5).cast(image.format)
        return rgb.bandjoin(image[4:]) if image.bands > 4 else rgb
    if image.interpretation in ("lab", "labq", "labs"):
        return image.colourspace("srgb")
    if image.format not in ("uchar", "ushort") or image.bands > 4:
        raise ValueError(f"{image.bands} channels of {image.format} samples are not supported")
    return image


def _read_with_vips(data: bytes, kind: str, check: SizeCheck) -> Picture:
    load = getattr(pyvips.Image, f"{kind}load_buffer")
    pages = {"n": -1} if kind in ("gif", "webp", "tiff") else {}
    # Our own limit on size applies, so a photo may have as many metadata chunks as it likes.
    limits = {"unlimited": True} if kind in ("png", "heif") else {}
    image = load(data, access="sequential", fail_on="error", **pages, **limits)

    def get(name: str, default: Any) -> Any:
        return image.get(name) if image.get_typeof(name) else default

    count, orientation = image.height // image.get_page_height(), get("orientation", 1)
    sides = image.width, image.get_page_height()
    width, height = sides[::-1] if orientation > 4 else sides
    check(width, height, count)
    image = _as_rgb_or_grey(image)
    frames = frames_of(image, count)
    if orientation > 1:
        frames = frames.swapaxes(1, 2) if orientation > 4 else frames
        flips = {2: [2], 3: [1, 2], 4: [1], 6: [2], 7: [1, 2], 8: [1]}.get(orientation, [])
        frames = np.ascontiguousarray(np.flip(frames, tuple(flips)))
    if (unused := 16 - get("bits-per-sample", 16)) and frames.dtype == np.uint16 and kind == "heif":
        frames = frames | frames >> (16 - unused)  # 10-bit white becomes 16-bit white

    names = [n for n in image.get_fields() if _METADATA.match(n) and not n.startswith("exif-ifd1")]
    fields = {name: (image.get_typeof(name), image.get(name)) for name in names}
    if "exif-data" in fields:
        fields["orientation"] = (pyvips.GValue.gint_type, 1)  # which overrides the EXIF block's
    if kind == "jpeg" and (comment := _jpeg_comment(data)):
        fields[COMMENT] = (pyvips.GValue.refstr_type, comment)
    if "xmp-data" in fields:
        fields["xmp-data"] = (pyvips.GValue.blob_type, _upright_xmp(image.get("xmp-data")))
    resolution = (image.xres, image.yres) if image.xres > 1 else None
    return Picture(
        frames, get("delay", []) if count > 1 else [], get("loop", 0), fields, resolution
    )


def _read_with_pillow(data: bytes, kind: str, check: SizeCheck) -> Picture:
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # `check` is the limit
    image = Image.open(io.BytesIO(data))
    # An animated PNG may start with a picture for viewers that cannot animate.
    numbers = range(int(image.info.get("default_image", 0)), getattr(image, "n_frames", 1))
    check(*image.size, len(numbers))
    grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    mode = ("L" if grey else "RGB") + "A" * image.has_transparency_data
    frames, durations = [], []
    for number in numbers:
        image.seek(number)
        upright = ImageOps.exif_transpose(image)
        frames.append(np.atleast_3d(np.asarray(upright.convert(mode))))
        durations.append(round(image.info.get("duration", 0)))
    plays = image.info.get("loop", 0)
    return Picture(
        np.stack(frames), durations if len(frames) > 1 else [], plays, _fields(upright.info)
    )


def _read_heic(data: bytes, kind: str, check: SizeCheck) -> Picture:
    import pillow_heif

    image = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check(image.size[0], image.size[1], 1)
    pixels = np.atleast_3d(np.array(image))[:, : image.size[0]]
    if pixels.dtype == np.uint16:
        pixels |= pixels >> image.info["bit_depth"]
    return Picture(pixels[None], fields=_fields(image.info))


def _fields(info: dict[Any, Any]) -> dict[str, tuple[int, Any]]:
    """Pillow's metadata by libvips's names."""
    blobs = {name: info[key] for key, name in PILLOW_NAMES.items() if info.get(key)}
    if "xmp-data" in blobs:
        blobs["xmp-data"] = _upright_xmp(blobs["xmp-data"])
    return {name: (pyvips.GValue.blob_type, blob) for name, blob in blobs.items()}


def read_image(path: Path, check: SizeCheck) -> Picture:
    with path.open("rb") as file:
        head = file.read(64)
        kind = next((k for k, mark in _SIGNATURES.items() if re.match(mark, head, re.DOTALL)), None)
        if kind is None:
            what = "is not an image" if head else "is empty"
            raise PisrError(f"{path} {what}; give a PNG, JPEG, WebP, TIFF, BMP, GIF, AVIF or HEIC")
        file.seek(0)
        data = file.read()
    read = _read_with_vips
    if kind in ("bmp", "animated avif") or (kind == "png" and b"acTL" in dict(_png_chunks(data))):
        read = _read_with_pillow
    try:
        with needs_extra("heic", f"reading {path}"):
            picture = (_read_heic if kind == "heic" else read)(data, kind, check)
    except PisrError:
        raise
    except (
        pyvips.Error,
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        if lacks_memory(error):
            raise
        cause = first_line(getattr(error, "detail", None) or error)
        raise PisrError(
            f"{path} is truncated, damaged or of an unusual kind ({cause}); "
            "get a whole copy, or save it again as PNG"
        ) from error
    return replace(picture, colour_chunks=_colour_chunks(kind, data))


def read_rgb(path: Path, max_pixels: int) -> Pixels:
    """The first frame as 8-bit RGB, or as one plane if it is grey."""

    def check(width: int, height: int, frames: int) -> None:
        if width * height * frames > max_pixels:
            raise PisrError(f"{path} is over {max_pixels / 1e6:g} megapixels; cut it into parts")

    picture = read_image(path, check)
    frame: Pixels = to_8_bits(
        on_white(picture.frames[0]) if picture.has_alpha else picture.frames[0]
    )
    return frame[..., 0] if frame.shape[2] == 1 else frame
