"""Open a video safely, and read what its header states."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from pisr.runtime.errors import PisrError

# Formats that hold their own data. A playlist, which names other files or URLs, is not among them.
_DEMUXERS = (
    "asf,avi,dv,flv,h264,hevc,ivf,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,nut,obu,ogg,rm,wtv,"
    "yuv4mpegpipe"
)
# A DVD lists no streams, and its subtitles are found only once they start.
_LONG_PROBE = {"probesize": "120M", "analyzeduration": str(120 * av.time_base)}


def open_input(
    file: Path | io.RawIOBase | io.BytesIO, name: object, probe: bool = True
) -> InputContainer:
    """Without `probe`, no frame is decoded, and a stream's pixel format may stay unknown."""
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
    if isinstance(file, Path) and file.suffix.lower() == ".vob":
        options |= _LONG_PROBE
    try:
        return av.open(
            file, "r", options={} if probe else {"skip_frame": "all"}, container_options=options
        )
    except (MemoryError, FileNotFoundError, PermissionError):
        raise
    except av.FFmpegError as error:
        raise PisrError(
            f"{name} is truncated, or is not an image or a video ({error.strerror}); "
            "give a whole file that holds its own frames"
        ) from error


def damaged(name: object, cause: str) -> PisrError:
    return PisrError(
        f"{name} is damaged or truncated ({cause.strip()}); get a whole copy, "
        "or save what is left by re-encoding it with ffmpeg"
    )


@contextmanager
def wrap_read_errors(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise damaged(name, error.strerror or "unreadable") from error


def is_format(container: InputContainer, name: str) -> bool:
    return name in container.format.name.split(",")


def is_recording(container: InputContainer) -> bool:
    """Whether it is a broadcast or disc stream: one that can be cut and joined at any point."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value) and not is_format(
        container, "ogg"
    )


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def videos_of(container: InputContainer) -> list[VideoStream]:
    """The moving pictures that can be decoded."""
    return [s for s in container.streams.video if s.codec_context and not is_cover(s)]


def frame_rate(stream: VideoStream) -> Fraction:
    """Some demuxers give their clock's rate in its place."""
    rates = stream.average_rate, stream.guessed_rate
    return next(
        (Fraction(rate.num, rate.den) for rate in rates if rate and rate < 1000), Fraction(25)
    )


def pixel_aspect(stream: VideoStream) -> Fraction:
    aspect = stream.sample_aspect_ratio
    return Fraction(aspect.num, aspect.den) if aspect else Fraction(1)


def _enter_box(file: BinaryIO, wanted: bytes) -> bool:
    """Pass over MP4 boxes, and stop just inside the one that is wanted."""
    while len(header := file.read(8)) == 8:
        size, kind = struct.unpack(">I4s", header)
        if size == 1:
            size = int.from_bytes(file.read(8)) - 8
        if kind == wanted:
            return True
        if size < 8:
            break
        file.seek(size - 8, io.SEEK_CUR)
    return False


def stated_end_s(container: InputContainer, path: Path) -> float:
    """When the header says that the file ends, or 0 if it does not say."""
    stated_s = (container.duration or 0) / av.time_base
    if not is_format(container, "mov"):
        return stated_s
    # FFmpeg adds up the steps between decoding times, which can leave out a long last frame.
    with path.open("rb") as file:
        if _enter_box(file, b"moov") and _enter_box(file, b"mvhd"):
            header = file.read(32)
            units, length = struct.unpack_from(">20xIQ" if header[0] else ">12xII", header)
            if units and 0 < length < 2**32 - 1:  # a fragmented file states none
                return float(length / units)
    return stated_s
