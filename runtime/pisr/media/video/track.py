"""One video stream, from its decoder to its encoder."""

from collections.abc import Iterator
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
from pisr.media.video.opening import pixel_aspect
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


def _held_kinds(stream: VideoStream, codec: codecs.Codec, muxer: str, strip: bool) -> set[str]:
    held = set(codec.holds)
    if codecs.is_own(codec, stream):
        held |= side_data.stream_kinds(stream)
    if strip:
        held.discard(CAPTIONS)
    is_one_layer = side_data.dolby_vision_profile(stream) in (8, 10)
    if not is_one_layer or muxer not in ("mp4", "mov", "matroska"):
        held.discard(DOLBY_VISION)
    return held


class Track:
    """`kinds` are the side data met so far, and `held` the kinds that the output can hold."""

    def __init__(self, stream: VideoStream, reader: Reader, muxer: str, job: Job) -> None:
        self.stream, self._reader, self._job = stream, reader, job
        self.codec = codec = codecs.choose_codec(stream, muxer, job.options.codec)
        if muxer not in codec.muxers:
            raise PisrError(
                f"{job.target} cannot hold {codec.name}; name it .mkv, or change --codec"
            )
        if side_data.dolby_vision_profile(stream) == 5:
            raise PisrError(
                f"{job.source} is Dolby Vision profile 5, whose colours need its own decoder; "
                "convert it to HDR10 first"
            )
        self._decoder = Decoder(stream, reader.head[stream.index], job.source)
        first = self._decoder.first
        first.time_base = stream.time_base
        self.alpha, self.bits = has_alpha(stream), codecs.bits(first.format)
        self.kinds = side_data.stream_kinds(stream) | side_data.frame_kinds(first)
        if side_data.has_layers(stream) and not self.alpha:
            self.kinds.add("second view")
        self.held = _held_kinds(stream, codec, muxer, job.options.strip)

        matrix, filters = filtering.display_matrix(stream, first), filtering.crop_filters(stream)
        upright, aspect = filtering.upright_filters(matrix), pixel_aspect(stream)
        sideways = any(name == "transpose" for name, _ in upright or ())
        if muxer in ("mp4", "mov"):
            self.held.add(ROTATION)
        elif upright is not None:  # players of other containers ignore the matrix
            filters, aspect = filters + upright, 1 / aspect if sideways else aspect
            matrix, upright, sideways = None, [], False
        if upright != []:
            self.kinds.add(ROTATION)
        alpha = self.alpha and codecs.keeps_alpha(codec, muxer)
        if self.alpha and not alpha:
            filters.append(("premultiply", "inplace=1"))  # onto black
        self._filters = filtering.Filters(filters)

        shown = self._filters.once(first)
        self._small = width, height = shown.width, shown.height
        self.upright_size = job.output_size(
            (height, width) if sideways else (width, height),
            pixel_aspect=float(1 / aspect if sideways else aspect),
            multiple=2,
        )
        width, height = reversed(self.upright_size) if sideways else self.upright_size
        self.ratio = max(width / shown.width, height / shown.height)
        self.settings = Settings(
            codec=codec,
            size=(width, height),
            layout=codec.layout(first.format, alpha, odd=bool(width % 2 or height % 2)),
            colour=yuv_colour(first),
            siting=siting_of(first),
            pixel_aspect=aspect,
            matrix=matrix and filtering.scaled_matrix(matrix, self.ratio),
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
        elif after < before or codecs.bits(layout) < self.bits or (source.is_rgb and not codec.crf):
            notes.append(f"{codec.name} takes it as {layout.name}")
        if codec.name != "ffv1" and (codec.crf is None or self._job.options.crf is None):
            notes.append(f"lossy {codec.name}" + f" at CRF {codec.crf}" * bool(codec.crf))
        return notes
