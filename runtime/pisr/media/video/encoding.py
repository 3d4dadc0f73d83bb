"""Set up a video encoder, and give its packets their durations."""

from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from pisr.media.check import Size
from pisr.media.options import PRESETS, Options
from pisr.media.video import codecs, side_data
from pisr.media.video.colour import Colour, chroma_location
from pisr.media.video.logs import MUTED, quiet_svt
from pisr.media.video.opening import frame_rate
from pisr.media.video.timeline import Packet
from pisr.runtime.chroma import Siting

_PROGRESSIVE = 1  # FFmpeg's field order
_DOLBY_BITS_A_PIXEL = 0.5  # Dolby Vision needs a cap on the bit rate, and CRF stays well under this


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What an output stream is to be."""

    codec: codecs.Codec
    size: Size
    layout: av.VideoFormat
    colour: Colour
    siting: Siting
    pixel_aspect: Fraction
    matrix: tuple[int, ...] | None
    kinds: set[str]  # of side data


def _options(
    settings: Settings, first: av.VideoFrame, rate: float, user: Options
) -> dict[str, str]:
    codec, options = settings.codec, dict(settings.codec.options)
    effort, (speed, values) = PRESETS.index(user.preset or codec.preset), codec.speed
    if speed:
        options[speed] = str(values[effort])
    if codec.crf is not None:
        options["crf"] = str(codec.crf if user.crf is None else user.crf)
    if codec.name == "vp9":
        options["deadline"] = "realtime" if effort < PRESETS.index("fast") else "good"
    if codec.name == "prores":
        options["profile"] = "4444" if codecs.subsampling(settings.layout) == "444" else "hq"
    parameters = ["log-level=none"] * (codec.name == "hevc")
    if (
        codec.name == "hevc" and settings.size[0] < 64
    ):  # where x265's lookahead overruns its buffers
        parameters += ["rc-lookahead=0", "bframes=0"]
    if codec.hdr_keys:
        parameters += side_data.hdr_parameters(first, codec.hdr_keys, codec.name != "av1")
    if parameters:
        options[f"{codec.encoder.removeprefix('lib')}-params"] = ":".join(parameters)
    if side_data.DOLBY_VISION in settings.kinds:
        options["dolbyvision"] = "1"
        if codec.name == "hevc":
            cap = settings.size[0] * settings.size[1] * rate * _DOLBY_BITS_A_PIXEL
            options["maxrate"] = options["bufsize"] = str(min(max(int(cap), 10**7), 8 * 10**8))
    return options


class Encoder:
    def __init__(
        self,
        output: OutputContainer,
        source: VideoStream,
        first: av.VideoFrame,
        settings: Settings,
        user: Options,
    ) -> None:
        codec, rate = settings.codec, frame_rate(source)
        if codec.name == "av1":
            rate = min(max(rate, Fraction(1)), Fraction(240))  # all that the encoder takes
        stream = output.add_stream(codec.encoder, rate)
        assert isinstance(stream, VideoStream)
        self.stream, context = stream, stream.codec_context
        if codecs.is_own(codec, source) and side_data.stream_kinds(source):
            side_data.copy_stream_data(source, stream)
        context.width, context.height = settings.size
        context.pix_fmt, context.framerate = settings.layout.name, rate
        context.time_base = stream.time_base = source.time_base
        context.thread_type, context.field_order = "AUTO", _PROGRESSIVE
        context.chroma_sample_location = chroma_location(settings.siting)
        context.sample_aspect_ratio = settings.pixel_aspect
        settings.colour.tag(context)
        stream.set_display_matrix(settings.matrix)
        if output.format.name in ("asf", "avi"):  # which store only decoding times
            context.max_b_frames = 0
        if codec.name == "hevc" and output.format.name in ("mp4", "mov"):
            context.codec_tag = "hvc1"  # the only tag that Apple's players take
        context.options = {**MUTED, **_options(settings, first, float(rate), user)}
        with quiet_svt():
            context.open()
        self._durations: dict[int | None, int] = {}  # encoders drop them
        self._first_duration, self._is_regular = 0, True
        self._delay: int | None = None  # from the first packet's decoding to its showing

    def _timed(self, packets: list[Packet]) -> list[Packet]:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            if self._delay is None:
                self._delay = (packet.pts or 0) - (packet.dts or 0)
        return packets

    def encode(self, frame: av.VideoFrame, is_last: bool) -> list[Packet]:
        self._durations[frame.pts] = frame.duration
        self._first_duration = self._first_duration or frame.duration
        self._is_regular &= 0.5 < frame.duration / self._first_duration < 2
        if not is_last:
            return self._timed(self.stream.encode(frame))
        if self._is_regular:
            return self._timed(self.stream.encode(frame) + self.stream.encode(None))
        # MP4 readers add up the steps between decoding times. For the sum to be the true length,
        # the last frame must also be decoded last, and as early as the first one is.
        frame.pict_type = av.video.frame.PictureType.I
        packets = self._timed(self.stream.encode(frame) + self.stream.encode(None))
        last = packets[-1]
        last.dts = max(last.dts or 0, (last.pts or 0) - (self._delay or 0))
        return packets
