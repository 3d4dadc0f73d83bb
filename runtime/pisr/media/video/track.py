"""One video stream, from its decoder to its encoder."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from pisr.media.job import Job
from pisr.media.video import codecs, filtering, side_data
from pisr.media.video.colour import siting_of, yuv_colour
from pisr.media.video.decoding import Decoder, has_alpha
from pisr.media.video.encoding import Encoder, Settings
from pisr.media.video.enlarging import Enlarger
from pisr.media.video.reader import Reader
from pisr.media.video.side_data import CAPTIONS, DOLBY_VISION, ROTATION
from pisr.media.video.timeline import Packet
from pisr.runtime.errors import PisrError
from pisr.runtime.upscaler import Upscaler


class Frame(NamedTuple):
    stream_index: int
    pixels: av.VideoFrame
    stretch: float  # how much wider its pixels are than the first frame's
    is_last: bool = False


class Track:
    """`kinds` are the side data met so far, and `held` the kinds that the output can hold."""

    def __init__(self, stream: VideoStream, reader: Reader, muxer: str, job: Job) -> None:
        self.stream, self._reader, self._job = stream, reader, job
        self.codec = codec = codecs.choose_codec(stream, muxer, job.options.codec)
        if muxer not in codec.muxers:
            raise PisrError(
                f"{job.target} cannot hold {codec.name}; name it .mkv, or change --codec"
            )
        profile = side_data.dolby_vision_profile(stream)
        if profile == 5:
            raise PisrError(
                f"{job.source} is Dolby Vision profile 5, whose colours need its own decoder; "
                "convert it to HDR10 first"
            )
        self._decoder = Decoder(stream, reader.head[stream.index], job.source)
        first = self._decoder.first
        first.time_base = stream.time_base
        self.alpha, self.bits = has_alpha(stream), codecs.bits(first.format)
        self.kinds = side_data.stream_kinds(stream) | side_data.frame_kinds(first)
        self.held = set(codec.holds)
        if codecs.is_own(codec, stream):
            self.held |= side_data.stream_kinds(stream)
        if job.options.strip:
            self.held.discard(CAPTIONS)
        if profile not in (8, 10) or self.bits != 10 or muxer not in ("mp4", "mov", "matroska"):
            self.held.discard(DOLBY_VISION)  # other profiles need a second layer

        # Players heed a display matrix only in MP4 and MOV. Elsewhere the frames are turned.
        matrix = filtering.display_matrix(stream, first)
        upright, filters = filtering.upright_filters(matrix), filtering.crop_filters(stream)
        sideways = any(name == "transpose" for name, _ in upright or ())
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        if muxer in ("mp4", "mov"):
            self.held.add(ROTATION)
            self.kinds |= {ROTATION} if upright != [] else set()
        else:
            self.kinds |= {ROTATION} if upright is None else set()
            filters += upright or []
            aspect, matrix, sideways = 1 / aspect if sideways else aspect, None, False
        alpha = self.alpha and codecs.keeps_alpha(codec, muxer)
        if self.alpha and not alpha:
            filters.append(("premultiply", "inplace=1"))
        self._filters = filtering.Filters(filters)

        shown = self._filters.once(first)
        self._small, step = (shown.width, shown.height), -1 if sideways else 1
        size = job.output_size(self._small[::step], pixel_aspect=float(aspect**step), multiple=2)
        self.upright_size, (width, height) = size, size[::step]
        self.ratio = max(width / shown.width, height / shown.height)
        if matrix is not None:  # its last row is a shift, in pixels
            matrix = (*matrix[:6], *(round(x * self.ratio) % 2**31 for x in matrix[6:8]), matrix[8])
        self.settings = Settings(
            codec=codec,
            size=(width, height),
            layout=codec.layout(first.format, alpha, odd=bool(width % 2 or height % 2)),
            colour=yuv_colour(first),
            siting=siting_of(first),
            pixel_aspect=aspect,
            matrix=matrix,
            kinds=self.kinds & self.held,
        )
        self.frames, self.end_s = 0, 0.0
        self._waiting: Frame | None = None

    def enlarger(self, upscaler: Upscaler) -> Enlarger:
        carried = {kind for kind, name in side_data.IN_FRAMES.items() if name in self.held}
        carried &= side_data.CHANGING
        return Enlarger(upscaler, self._small, self.settings, carried)

    def encoder(self, output: OutputContainer) -> Encoder:
        return Encoder(output, self.stream, self._decoder.first, self.settings, self._job.options)

    def _filtered(self, packet: Packet | None) -> Iterator[av.VideoFrame]:
        for frame in self._decoder.decode(packet):
            self.frames += 1
            self.kinds |= side_data.frame_kinds(frame)
            yield from self._filters.push(frame)
        if packet is None:
            yield from self._filters.push(None)

    def decode(self, packet: Packet | None) -> Iterator[Frame]:
        """Frames that each last until the next. None marks the end."""
        for pixels in self._filtered(packet):
            frame = Frame(self.stream.index, pixels, self._decoder.stretch)
            waiting, self._waiting = self._waiting, frame
            if waiting:
                waiting.pixels.duration = (pixels.pts or 0) - (waiting.pixels.pts or 0)
                yield waiting
        if packet is None and self._waiting:
            last, unit_s = self._waiting.pixels, float(self.stream.time_base)
            held = round(self._reader.held_until_s() / unit_s) - (last.pts or 0)
            last.duration = max(last.duration, held)
            self.end_s = ((last.pts or 0) + last.duration) * unit_s
            yield self._waiting._replace(is_last=True)

    def notes(self) -> list[str]:
        codec, layout, source = self.codec, self.settings.layout, self._decoder.first.format
        notes = ["deinterlaced"] * self._filters.deinterlaces
        notes += ["the recording stops within its last frame"] * self._decoder.stops_short
        before, after = codecs.subsampling(source), codecs.subsampling(layout)
        if after == "444" != before and codec.name in ("h264", "hevc"):
            notes.append(f"{codec.name} needs 4:4:4 chroma for an odd size")
        elif after < before or codecs.bits(layout) < self.bits:
            notes.append(f"{codec.name} takes it as {layout.name}")
        if codec.name != "ffv1" and (codec.crf is None or self._job.options.crf is None):
            notes.append(f"lossy {codec.name}" + f" at CRF {codec.crf}" * bool(codec.crf))
        return notes
