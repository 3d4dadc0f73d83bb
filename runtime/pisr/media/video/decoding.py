"""Decode one video stream into frames whose timestamps rise, refusing damage."""

from collections.abc import Iterator, Sequence

import av
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from pisr.media.video.logs import MUTED
from pisr.media.video.opening import damaged, frame_rate, is_recording, wrap_read_errors
from pisr.media.video.timeline import Packet

# FFmpeg's own decoders for these ignore WebM's alpha.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


def has_alpha(stream: VideoStream) -> bool:
    if stream.name in _ALPHA_DECODERS:
        return "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
    layout = stream.codec_context.format
    return layout is not None and any(component.is_alpha for component in layout.components)


def new_decoder(stream: VideoStream, name: str) -> VideoCodecContext:
    decoder, like = av.Codec(name, "r").create("video"), stream.codec_context
    decoder.width, decoder.height, decoder.extradata = like.width, like.height, like.extradata
    return decoder


class Decoder:
    """`first` is the first frame, which knows the colour tags, rotation and HDR data."""

    def __init__(self, stream: VideoStream, head: Sequence[Packet], name: object) -> None:
        self.stream, self._name, self.context = stream, name, stream.codec_context
        if has_alpha(stream) and stream.name in _ALPHA_DECODERS:
            self.context = new_decoder(stream, _ALPHA_DECODERS[stream.name])
        self.context.thread_type, self.context.options = "AUTO", {**MUTED}
        if stream.name == "hevc":  # which otherwise passes over damage in silence
            self.context.options["err_detect"] = "explode"
        self._is_recording = is_recording(stream.container)  # type: ignore[arg-type]
        self._usual_duration = max(round(1 / frame_rate(stream) / float(stream.time_base)), 1)
        self._next_pts = self._last_pts = -(2**63)
        self._packet_pts: int | None = None
        self._broken: av.VideoFrame | None = None
        self.first = self._first_frame(head)
        self._first_aspect = self.context.sample_aspect_ratio
        self.context.flush_buffers()

    def _first_frame(self, head: Sequence[Packet]) -> av.VideoFrame:
        with wrap_read_errors(self._name):
            for packet in [*head, None]:
                for frame in self.context.decode(packet):
                    return frame
        raise damaged(self._name, "no frame can be decoded")

    @property
    def stretch(self) -> float:
        """How much wider pixels are now than in the first frame."""
        now = self.context.sample_aspect_ratio
        return float(now) / float(self._first_aspect) if now and self._first_aspect else 1

    def _refuse(self, frame: av.VideoFrame) -> None:
        time_s = (frame.pts or 0) * float(self.stream.time_base)
        raise damaged(self._name, f"the frame at {time_s:.2f} s is incomplete")

    def decode(self, packet: Packet | None) -> Iterator[av.VideoFrame]:
        """None marks the end."""
        if packet is not None:
            if self._broken is not None:
                self._refuse(self._broken)
            self._packet_pts = packet.pts
        with wrap_read_errors(self._name):
            frames = self.context.decode(packet)
        for frame in frames:
            if frame.is_corrupt or frame.decode_error_flags:
                # A recording may stop in the middle of its last frame.
                if not self._is_recording or frame.pts != self._packet_pts:
                    self._refuse(frame)
                self._broken = frame
            pts = frame.best_effort_timestamp
            if pts is None or pts <= self._last_pts:
                pts = max(self._next_pts, 0)
            frame.pts, frame.time_base = pts, self.stream.time_base
            frame.duration = frame.duration or self._usual_duration
            self._last_pts, self._next_pts = pts, pts + frame.duration
            yield frame

    @property
    def stops_short(self) -> bool:
        return self._broken is not None
