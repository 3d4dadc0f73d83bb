"""The tags of a file and its streams."""

import io
from collections.abc import Iterable, Mapping
from fractions import Fraction

import av
from av.container import InputContainer

from pisr.media.video.opening import open_input

CHAPTERS = "chapters"
# These describe the old file's bytes, and not what it shows.
_STALE = (
    "_statistics",
    "alpha_mode",
    "bps",
    "compatible_brands",
    "duration",
    "encoder",
    "major_brand",
    "minor_version",
    "number_of_",
    "vendor_id",
)
_KEPT_BY_STRIP = ("language", "stereo_mode")
# Muxers make these up, or need them only for their own kind of stream.
_UNCHECKED = ("filename", "handler_name", "mimetype")


def kept_tags(tags: Mapping[str, str], strip: bool) -> dict[str, str]:
    return {
        # FFmpeg joins the dates of a file that states its date twice.
        key: value.partition(";")[0] if key == "creation_time" else value
        for key, value in tags.items()
        if (key in _KEPT_BY_STRIP if strip else not key.lower().startswith(_STALE))
    }


def tag_kinds(tags: Iterable[Mapping[str, str]]) -> set[str]:
    """The user's names for them. Containers differ in case, and in their key for a title."""
    return {
        "title tag" if key.lower() == "name" else f"{key.lower().replace(' ', '_')} tag"
        for each in tags
        for key, value in kept_tags(each, strip=False).items()
        if value not in ("", "und") and key.lower() not in _UNCHECKED
    }


def file_kinds(container: InputContainer) -> set[str]:
    kinds = tag_kinds([container.metadata, *(stream.metadata for stream in container.streams)])
    return kinds | {CHAPTERS} if container.chapters() else kinds


def surviving_kinds(
    muxer: str, options: dict[str, str], tags: Mapping[str, str], stream_tags: Mapping[str, str]
) -> set[str]:
    """Which tags a muxer keeps, found by writing them into a tiny file and reading it back."""
    file = io.BytesIO()
    with av.open(file, "w", muxer, container_options=options) as trial:
        codec = {"webm": "vp8", "flv": "flv"}.get(muxer, "mpeg4")
        stream = trial.add_mux_stream(codec, 25, width=16, height=16)
        trial.metadata.update(tags)
        stream.metadata.update(stream_tags)
        packet = av.Packet(bytes(4096))  # enough for the format to be recognised
        packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 25), True
        packet.pts, packet.dts, packet.duration = 0, 0, 1
        trial.mux(packet)
    file.seek(0)
    with open_input(file, muxer) as result:
        return file_kinds(result)
