"""Write pages in a format, changing them only where it cannot hold them, and check the file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from pisr.media.check import check_output
from pisr.media.formats import ImageFormat
from pisr.media.image import exif, xmp
from pisr.media.image.metadata import KINDS, Metadata
from pisr.media.image.page import Encoding, Page, contents
from pisr.media.image.pixels import on_white, to_8_bits, to_srgb
from pisr.media.image.reader import DATA_ERRORS, codec_module
from pisr.media.job import Job
from pisr.runtime.errors import PisrError, first_line, lacks_memory


def _holds_icc(metadata: Metadata, kind: ImageFormat) -> bool:
    return "icc" in kind.metadata and (kind.grey or metadata.icc[16:20] != b"GRAY")


def _max_bits(page: Page, kind: ImageFormat) -> int:
    return 8 if kind.codec == "avif" and page.durations_ms else kind.bits


def _metadata_losses(metadata: Metadata, kind: ImageFormat) -> list[str]:
    too_large = {name for name, most in kind.max_bytes if len(getattr(metadata, name)) > most}
    names = {*kind.metadata} - too_large
    if not _holds_icc(metadata, kind):
        names.discard("icc")
    if "exif" in names and exif.dots_per_inch(metadata.exif):
        names.add("dpi")
    held = {KINDS[name] for name in names} | {b.kind for b in metadata.blocks_for(kind.codec)}
    return [name for name in metadata.kinds() if name not in held]


def losses(pages: Sequence[Page], kind: ImageFormat) -> dict[str, str]:
    """What the format cannot hold of these pages, as check_output takes it."""
    first, held, lost = pages[0], contents(pages), dict[str, str]()
    if (len(pages) > 1 and not kind.pages) or (first.durations_ms and not kind.animation):
        unit = "page" if len(pages) > 1 else "frame"
        note = f"{kind.name} holds one {unit}, so all but the first are left out"
        if kind.pages:
            note = f"{kind.name} holds no timing, so the frames are pages"
        own = first.metadata.kinds()
        lost |= dict.fromkeys(["frames", "duration", *set(held.extras) - set(own)], note)
        if len(pages) > 1:
            lost |= dict.fromkeys(["alpha", "bits"], note)
    kept = held if kind.pages else first
    if kept.alpha and not kind.alpha:
        lost["alpha"] = f"{kind.name} holds no transparency, so it lies on white"
    if kept.bits > (bits := _max_bits(first, kind)):
        lost["bits"] = f"{kept.bits} bits are rounded to {bits} bits in {kind.name}"
    for number, page in enumerate(pages if kind.pages else pages[:1]):
        for name in _metadata_losses(page.metadata, kind):
            key = f"page {number + 1}'s {name}" if number else name
            lost[key] = f"{name} is left out"
    if KINDS["icc"] in lost:
        lost[KINDS["icc"]] += ", and colours are converted to sRGB"
    return lost


def _pages_to_write(pages: Sequence[Page], kind: ImageFormat) -> Sequence[Page]:
    if pages[0].durations_ms and not kind.animation:
        still = replace(pages[0], durations_ms=())
        pages = [still.with_pixels(frame[None]) for frame in still.pixels()]
    return pages if kind.pages else pages[:1]


def convert_for_format(page: Page, kind: ImageFormat) -> Page:
    frames, metadata = page.pixels(), page.metadata
    if metadata.icc and not _holds_icc(metadata, kind):
        frames, metadata = to_srgb(frames, metadata.icc), replace(metadata, icc=b"")
    if not metadata.blocks_for(kind.codec) or kind.codec != "jpeg":
        metadata = replace(metadata, xmp=xmp.without_attachments(metadata.xmp))
    frames = frames if kind.alpha else on_white(frames)
    frames = frames if _max_bits(page, kind) > 8 else to_8_bits(frames)
    return replace(page.with_pixels(frames), metadata=metadata)


def _read_back(path: Path, codec: ModuleType) -> list[Page]:
    """A format whose files are large for their cost has a way to read the headers alone."""
    if hasattr(codec, "read_written"):
        return list(codec.read_written(path))
    return list(codec.read(path.read_bytes()))


def write_pages(
    job: Job, pages: Sequence[Page], kind: ImageFormat, encoding: Encoding
) -> list[str]:
    """Returns a note for each thing that the format cannot hold."""
    expected, excused = contents(pages), losses(pages, kind)
    if kind.codec == "gif":
        excused["alpha"] = "GIF holds no partial transparency"
    # GIF counts in hundredths of a second, and AVIF has no frame of no length.
    slack_s = 0.01 + 0.001 * pages[0].frames
    codec = codec_module(kind.codec)
    try:
        pages = [convert_for_format(page, kind) for page in _pages_to_write(pages, kind)]
        with job.output() as partial:
            codec.write(partial, pages, encoding)
            found = contents(_read_back(partial, codec))
            return check_output(job.target, expected, found, excused, slack_s)
    except DATA_ERRORS as error:
        if isinstance(error, PisrError) or lacks_memory(error) or getattr(error, "strerror", None):
            raise
        cause = first_line(getattr(error, "detail", None) or error)
        raise PisrError(
            f"{job.target} cannot be written as {kind.name} ({cause}); "
            "use another format, or --strip"
        ) from error
