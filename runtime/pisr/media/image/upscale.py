"""Upscale one image file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from pisr.media import formats
from pisr.media.check import Size
from pisr.media.formats import WRITABLE, ImageFormat
from pisr.media.image import exif, jpeg
from pisr.media.image.compression import equivalent_quality
from pisr.media.image.page import Encoding, Page, contents
from pisr.media.image.pixels import to_colour, to_srgb
from pisr.media.image.reader import decode, wrap_read_errors
from pisr.media.image.writer import losses, write_pages
from pisr.media.job import Job, Result
from pisr.media.options import PRESETS
from pisr.media.source import Source
from pisr.runtime.arrays import Array
from pisr.runtime.depth import bits_in_use
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Update
from pisr.runtime.upscaler import Upscaler

DEFAULT_QUALITY, _LOWEST_QUALITY = 95, 50
_PAGE_MS = 1000


def _format(source: Source, suffix: str) -> ImageFormat:
    """Any JPEG can hold further views, but an MPO that is given another ending loses them."""
    kind = WRITABLE[suffix]
    if kind.codec == formats.image_codec(source.head) == "jpeg":
        return kind if source.path.suffix.lower() == ".mpo" else WRITABLE[".mpo"]
    return kind


def default_suffix(source: Source, pages: Sequence[Page], sizes: Sequence[Size]) -> str:
    """The input's own format, unless another holds more of it."""

    def faults(suffix: str) -> tuple[bool, bool, int]:
        kind = _format(source, suffix)
        lost = losses(pages, kind)
        return max(map(max, sizes)) > kind.max_side, "frames" in lost, len(lost)

    codec, named = formats.image_codec(source.head), source.path.suffix.lower()
    own = [suffix for suffix, kind in WRITABLE.items() if kind.codec == codec]
    candidates = [*([named] if named in WRITABLE else []), *own[:1], ".png", ".tif"]
    return next((s for s in candidates if not any(faults(s))), None) or min(candidates, key=faults)


def _enlarged(
    upscaler: Upscaler, frames: Array, size: Size, bits: int | None, advance: Callable[[], None]
) -> Array:
    if frames.shape[3] == 2:  # grey and alpha
        return _enlarged(upscaler, to_colour(frames), size, bits, advance)[..., 2:]
    out = np.empty((len(frames), size[1], size[0], frames.shape[3]), frames.dtype)
    stream = upscaler.stream(size=size)
    for frame, target in zip(frames, out, strict=True):
        if len(frames) > 1:
            target[...] = stream(frame, bits=bits)
        else:
            upscaler(frame, target, size=size, bits=bits)
        advance()
    return out


def _beside_bicubic(frames: Array, enlarged: Array) -> Array:
    size = enlarged.shape[2:0:-1]
    cubic = [cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC) for frame in frames]
    return np.concatenate([np.reshape(cubic, enlarged.shape), enlarged], axis=2)


def _prepared(job: Job, page: Page, size: Size) -> Page:
    """Decoded and upright, with the metadata that the output should have."""
    frames, metadata, notes = decode(job.source, page), page.metadata, page.notes
    if job.options.strip:
        if metadata.icc and not metadata.cicp:
            frames, notes = to_srgb(frames, metadata.icc), (*notes, "colours converted to sRGB")
        metadata = metadata.stripped()
    elif job.options.compare:  # nothing that describes a place in the image would be right
        metadata = replace(metadata.stripped(), icc=metadata.icc)
    if page.orientation > 1:
        with wrap_read_errors(job.source):
            metadata = jpeg.with_upright_attachments(metadata, page.orientation)
    # HEIF's decoders turn the pixels themselves, and EXIF tells how far.
    orientation = page.orientation if page.orientation > 1 else exif.orientation(metadata.exif)
    metadata = metadata.resized(orientation, page.upright_size, size)
    return replace(page.with_pixels(frames), metadata=metadata, notes=notes)


def _as_animation(pages: list[Page], kind: ImageFormat) -> list[Page]:
    """Pages that are alike become frames, in a format that has those but no pages."""
    layouts = {(page.pixels().shape, page.bits) for page in pages}
    if len(pages) == 1 or len(layouts) > 1 or kind.pages or not kind.animation:
        return pages
    first = pages[0].with_pixels(np.concatenate([page.pixels() for page in pages]))
    notes = (*first.notes, "the pages are frames of a second each")
    return [replace(first, durations_ms=[_PAGE_MS] * len(pages), notes=notes)]


def _encoding(job: Job, kind: ImageFormat, input_quality: float | None) -> Encoding:
    quality, preset = job.options.quality, job.options.preset
    if kind.codec not in ("jpeg", "avif", "webp"):
        quality = None
    elif (
        quality is None
        and input_quality
        and kind.codec != "jpeg"
        and (kind.codec == formats.image_codec(job.source.head))
    ):  # a lossy WebP or AVIF stays about as compressed as it was
        quality = min(max(round(input_quality), _LOWEST_QUALITY), DEFAULT_QUALITY)
    elif quality is None and kind.codec != "webp":
        quality = DEFAULT_QUALITY
    slowness = PRESETS.index(preset or "fast") - PRESETS.index("fast")
    return Encoding(quality, min(max(slowness, 0), 2))


def upscale_image(job: Job, headers: Sequence[Page], sizes: Sequence[Size]) -> Result:
    kind, options = _format(job.source, job.suffix), job.options
    for width, height in sizes:
        if max(width * (1 + options.compare), height) > kind.max_side:
            raise PisrError(
                f"{job.source} would be {width}x{height}, and {kind.name} stops at "
                f"{kind.max_side} a side; write it as .png"
            )
    pages = [_prepared(job, page, size) for page, size in zip(headers, sizes, strict=True)]
    if formats.image_codec(job.source.head) != "jpeg":  # a stereo pair is no animation
        pages = _as_animation(pages, kind)
    quality = equivalent_quality(pages[0])
    name, upscaler = job.models.choose(max(sizes[0]) / max(pages[0].size), quality)

    total, done, results = sum(page.frames for page in pages), count(1), []
    # One depth for the whole file, so that no frame is treated as brighter than the next.
    deep = [frame for page in pages for frame in page.pixels() if frame.dtype == np.uint16]
    bits = bits_in_use(deep) if deep else None

    def advance() -> None:
        job.progress(Update(str(job.source), next(done), total))

    for page, size in zip(pages, sizes, strict=False):
        frames = page.pixels()
        enlarged = _enlarged(upscaler, frames, size, bits if page.bits > 8 else None, advance)
        results.append(
            page.with_pixels(_beside_bicubic(frames, enlarged) if options.compare else enlarged)
        )
    encoding = _encoding(job, kind, quality)
    notes = [*dict.fromkeys(note for page in pages for note in page.notes)]
    notes += write_pages(job, results, kind, encoding)
    notes += ["bicubic is on the left"] * options.compare
    notes += ["GIF holds 256 colours"] * (kind.codec == "gif")
    if encoding.quality and not options.quality:
        notes.append(f"lossy {kind.name} at quality {encoding.quality}")
    written = contents(results if kind.pages else results[:1])
    frames_written = written.frames if kind.pages or kind.animation else 1
    return Result(
        path=job.target, model=name, size=written.size, frames=frames_written, notes=tuple(notes)
    )
