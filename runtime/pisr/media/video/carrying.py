"""Carry the streams that are not enlarged: as they are if the container allows, or converted."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import av
from av.container import OutputContainer

from pisr.media.video.opening import is_cover, wrap_read_errors
from pisr.media.video.reader import Reader
from pisr.media.video.timeline import Packet, seconds

Stream = Any  # of any type, with or without a codec
Convert = Callable[[Packet | None], Sequence[Packet]]  # None marks the end
Add = Callable[[OutputContainer], tuple[Stream, Convert]]

_NAMES = {
    "attachment": "attachment",
    "audio": "audio",
    "subtitle": "subtitles",
    "video": "video stream",
}
_LOSSY_AUDIO = ("aac", "libopus")
_BITS_A_SAMPLE = 2  # for those: 96 kbit/s a channel at 48 kHz
_IN_MPEGTS = ("aac", "ac3", "dca", "dvbsub", "eac3", "klv", "mp2", "mp3float", "opus", "truehd")
_SUBTITLE_CODECS = ("ass", "mov_text", "webvtt")


class Route(NamedTuple):
    add: Add
    note: str | None = None


def kind_of(stream: Stream) -> str:
    """The user's name for it."""
    if is_cover(stream):
        return "cover art"
    if stream.type in _NAMES:
        return _NAMES[stream.type]
    label = " ".join(re.findall(r"\w+", stream.metadata.get("handler_name", "")))
    return f"{label} data".lstrip()


def _copy(stream: Stream, reader: Reader, output: OutputContainer) -> tuple[Stream, Convert]:
    copy = output.add_stream_from_template(stream, opaque=True)
    context, head, steps = copy.codec_context, reader.head[stream.index], None
    if stream.type == "audio" and head:
        # What comes before zero only primes the decoder.
        early_s = max(-seconds(head[0], head[0].pts), 0)
        if early_s and stream.name != "opus":
            context.initial_padding = round(early_s * context.sample_rate)
        if stream.name == "aac" and not context.extradata:
            # ADTS has it in each packet, which is too late for the header of a pipe.
            first = av.Packet(bytes(head[0]))
            (first,) = av.BitStreamFilterContext("aac_adtstoasc", stream).filter(first)
            context.extradata = bytes(first.get_sidedata("new_extradata"))
            steps = "aac_adtstoasc,side_data=remove=new_extradata"
    if stream.name == "dvdsub" and b"size:" not in (context.extradata or b""):
        video = reader.videos[0].codec_context  # players would take the new size for the canvas
        context.extradata = b"size: %dx%d\n%b" % (
            video.width,
            video.height,
            context.extradata or b"",
        )

    rewriter = av.BitStreamFilterContext(steps, stream) if steps else None

    def convert(packet: Packet | None) -> list[Packet]:
        if packet is None:
            return []
        with wrap_read_errors(reader.source):
            packets = rewriter.filter(packet) if rewriter else [packet]
        for each in packets:
            each.stream = copy
        return packets

    return copy, convert


def _attach(stream: Stream, reader: Reader, output: OutputContainer) -> tuple[Stream, Convert]:
    """Matroska keeps cover art as a file."""
    kind = stream.name.replace("mjpeg", "jpeg")
    name = f"cover.{kind.replace('jpeg', 'jpg')}"
    data = b"".join(map(bytes, reader.head[stream.index][:1]))
    return output.add_attachment(name, f"image/{kind}", data), lambda packet: []


def _convert_audio(
    codec: str, stream: Stream, reader: Reader, output: OutputContainer
) -> tuple[Stream, Convert]:
    source, opus = stream.codec_context, codec == "libopus"
    layout = source.layout.name if "channels" not in source.layout.name else f"{source.channels}c"
    made: Stream = output.add_stream(codec, 48_000 if opus else source.sample_rate)
    encoder = made.codec_context
    encoder.layout = f"{source.channels}c" if opus else layout
    encoder.format = min(
        encoder.codec.audio_formats,
        key=lambda f: (f.bits < source.format.bits, abs(f.bits - source.format.bits)),
    )
    if codec in _LOSSY_AUDIO:
        encoder.bit_rate = _BITS_A_SAMPLE * encoder.sample_rate * source.channels

    resamplers: dict[object, av.AudioResampler] = {}  # broadcasts change between stereo and 5.1

    def convert(packet: Packet | None) -> list[Packet]:
        with wrap_read_errors(reader.source):
            decoded = source.decode(packet)
        frames: list[av.AudioFrame | None] = []
        for frame in decoded:
            form = frame.format.name, frame.layout.name, frame.sample_rate
            if form not in resamplers:
                resamplers.clear()
                resamplers[form] = av.AudioResampler(encoder.format, encoder.layout, encoder.rate)
            frames += resamplers[form].resample(frame)
        return [new for frame in frames + [None] * (packet is None) for new in made.encode(frame)]

    return made, convert


def _convert_subtitles(
    codec: str, stream: Stream, reader: Reader, output: OutputContainer
) -> tuple[Stream, Convert]:
    stream.codec_context.open(strict=False)
    made: Stream = output.add_stream(codec)
    made.codec_context.subtitle_header = stream.codec_context.subtitle_header
    made.codec_context.time_base = made.time_base = stream.time_base

    def convert(packet: Packet | None) -> list[Packet]:
        with wrap_read_errors(reader.source):
            cue = None if packet is None else stream.codec_context.decode2(packet)
        if packet is None or not cue:
            return []
        new = made.codec_context.encode_subtitle(cue)
        new.stream, new.time_base = made, packet.time_base
        new.pts, new.dts, new.duration = packet.pts, packet.pts, packet.duration
        return [new]

    return made, convert


def _can_copy(stream: Stream, muxer: str) -> bool:
    """Rules out what a muxer would accept, but write so that nothing can read it."""
    if is_cover(stream):
        return muxer == "mp4"
    if stream.type == "attachment":
        return muxer == "matroska"
    if muxer == "mpegts":
        return stream.name in _IN_MPEGTS
    if stream.type == "data":  # GoPro's telemetry is the one kind that FFmpeg can describe again
        return muxer in ("mp4", "mov") and "GoPro MET" in stream.metadata.get("handler_name", "")
    return stream.codec_context is not None


def _routes(stream: Stream, reader: Reader, muxer: str) -> Iterator[Route]:
    """The ways to carry a stream, best first."""
    if stream.type == "audio" and not getattr(stream.codec_context, "sample_rate", 0):
        return  # a broadcast lists it, but has not sent it yet
    if _can_copy(stream, muxer):
        yield Route(partial(_copy, stream, reader))
    if (context := stream.codec_context) is None:
        return
    if is_cover(stream) and muxer == "matroska":
        yield Route(partial(_attach, stream, reader))
    elif stream.type == "audio" and context.format:
        # Few players take floating-point samples in MP4.
        is_float = context.format.name.startswith(("flt", "dbl")) and muxer != "mp4"
        exact = ["pcm_f32le"] * is_float + ["flac", "alac"] if muxer != "mpegts" else []
        for codec in (*exact, *_LOSSY_AUDIO):
            lossy = "lossy " * (codec in _LOSSY_AUDIO)
            note = (
                f"{context.codec.canonical_name} audio becomes {lossy}{codec.removeprefix('lib')}"
            )
            yield Route(partial(_convert_audio, codec, stream, reader), note)
    elif stream.type == "subtitle" and context.codec.text_sub and muxer != "mpegts":
        for codec in _SUBTITLE_CODECS:
            note = f"{stream.name} subtitles become {codec}"
            yield Route(partial(_convert_subtitles, codec, stream, reader), note)


def choose_route(stream: Stream, reader: Reader, muxer: str) -> Route | None:
    """The first route for which the muxer writes a header, or None if there is none."""
    for route in _routes(stream, reader, muxer):
        try:
            with av.open(io.BytesIO(), "w", muxer) as trial:
                route.add(trial)[0].disposition = stream.disposition
                if stream.type != "attachment" and not is_cover(stream):
                    trial.start_encoding()
        except (ValueError, av.FFmpegError):
            continue
        return route
    return None
