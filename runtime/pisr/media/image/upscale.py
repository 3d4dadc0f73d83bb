"""Upscale one image file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from pisr.media.check import Size
from pisr.media.formats import WRITABLE, ImageFormat
from pisr.media.image import exif, jpeg
from pisr.media.image.compression import equivalent_quality, level_of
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
from pisr.runtime.progress import Progress, Update
from pisr.runtime.upscaler import Upscaler

DEFAULT_QUALITY = 95
_ENLARGED_PERCENT = 90  # of the progress shown; the rest is for writing
_PAGE_MS = 1000


def _format(source: Source, suffix: str) -> ImageFormat:
    """Any JPEG can hold further views, but an MPO that is given another ending loses them."""
    kind = WRITABLE[suffix]
    if kind.codec == source.image_codec == "jpeg":
        return kind if source.path.suffix.lower() == ".mpo" else WRITABLE[".mpo"]
    return kind


def default_suffix(source: Source, pages: Sequence[Page], sizes: Sequence[Size]) -> str:
    """The input's own format, unless another holds more of it."""

    def faults(suffix: str) -> tuple[bool, bool, int]:
        kind = _format(source, suffix)
        lost = losses(pages, kind)
        return max(map(max, sizes)) > kind.max_side, "frames" in lost, len(lost)

    codec, named = source.image_codec, source.path.suffix.lower()
    own = [suffix for suffix, kind in WRITABLE.items() if kind.codec == codec]
    candidates = [*([named] if named in WRITABLE else []), *own[:1], ".png", ".tif"]
    return next((s for s in candidates if not any(faults(s))), None) or min(candidates, key=faults)


def _enlarged(
    upscaler: Upscaler, frames: Array, size: Size, bits: int | None, progress: Progress
) -> Array:
    """Progress is in tiles for a still, and in frames for an animation."""
    if frames.shape[3] == 2:  # grey and alpha
        return _enlarged(upscaler, to_colour(frames), size, bits, progress)[..., 2:]
    out = np.empty((len(frames), size[1], size[0], frames.shape[3]), frames.dtype)
    if len(frames) == 1:
        upscaler(frames[0], out[0], size=size, bits=bits, progress=progress)
        return out
    stream = upscaler.stream(size=size)
    for number, frame in enumerate(frames):
        out[number] = stream(frame, bits=bits)
        progress(Update("frames", number + 1, len(frames)))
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
    quality = None
    if kind.codec in ("jpeg", "avif"):
        quality = DEFAULT_QUALITY
    if input_quality and kind.codec == job.source.image_codec in ("webp", "avif"):
        # Halfway to 100 loses little more, and keeps the file's size in proportion to the input's.
        quality = min(round((input_quality + 100) / 2), DEFAULT_QUALITY)
    if kind.codec in ("jpeg", "avif", "webp"):
        quality = job.options.quality or quality
    slowness = PRESETS.index(job.options.preset or "fast") - PRESETS.index("fast")
    return Encoding(quality, min(max(slowness, 0), 2))


def _enlarged_pages(
    job: Job, upscaler: Upscaler, pages: Sequence[Page], sizes: Sequence[Size]
) -> Iterator[Page]:
    # One depth for the whole file, so that no frame is treated as brighter than the next.
    deep = [frame for page in pages if page.bits > 8 for frame in page.pixels()]
    bits = bits_in_use(deep) if deep else None
    for number, (page, size) in enumerate(zip(pages, sizes, strict=False)):

        def report(update: Update, before: int = number) -> None:
            share = (before + update.done / (update.total or 1)) / len(pages)
            job.progress(Update(str(job.source), int(_ENLARGED_PERCENT * share), 100))

        frames = page.pixels()
        enlarged = _enlarged(upscaler, frames, size, bits if page.bits > 8 else None, report)
        yield page.with_pixels(
            _beside_bicubic(frames, enlarged) if job.options.compare else enlarged
        )


def upscale_image(job: Job, headers: Sequence[Page], sizes: Sequence[Size]) -> Result:
    kind, options = _format(job.source, job.suffix), job.options
    for width, height in sizes:
        if max(width * (1 + options.compare), height) > kind.max_side:
            raise PisrError(
                f"{job.source} would be {width}x{height}, and {kind.name} stops at "
                f"{kind.max_side} a side; write it as .png"
            )
    pages = [_prepared(job, page, size) for page, size in zip(headers, sizes, strict=True)]
    if job.source.image_codec != "jpeg":  # a stereo pair is no animation
        pages = _as_animation(pages, kind)
    quality = equivalent_quality(pages[0])
    ratio = max(sizes[0]) / max(pages[0].size)
    name, upscaler = job.models.choose(ratio, level_of(pages[0], quality))
    results = list(_enlarged_pages(job, upscaler, pages, sizes))
    encoding = _encoding(job, kind, quality)
    notes = [*dict.fromkeys(note for page in pages for note in page.notes)]
    notes += write_pages(job, results, kind, encoding)
    job.progress(Update(str(job.source), 100, 100))
    notes += ["bicubic is on the left"] * options.compare
    notes += ["GIF holds 256 colours"] * (kind.codec == "gif")
    if encoding.quality and not options.quality:
        notes.append(f"lossy {kind.name} at quality {encoding.quality}")
    written = contents(results if kind.pages else results[:1])
    frames_written = written.frames if kind.pages or kind.animation else 1
    return Result(
        path=job.target, model=name, size=written.size, frames=frames_written, notes=tuple(notes)
    )
