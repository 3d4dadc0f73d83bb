"""Upscale one video file. Decoding, upscaling and encoding each have a thread."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.stream import VideoStream
from tqdm import tqdm

from pisr.media.options import Options
from pisr.media.overlap import ahead
from pisr.media.video_encoder import add_encoder
from pisr.runtime.arrays import Array
from pisr.runtime.atomic import atomic_path
from pisr.runtime.chroma import Siting
from pisr.runtime.errors import PisrError, first_line, lacks_memory
from pisr.runtime.upscaler import Upscaler

Item = Any  # a frame of the video, or a packet of a stream that is copied
_DEPTH = 4
os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints a banner otherwise


def planes_of(frame: av.VideoFrame) -> list[Array]:
    """Views of a planar frame's own memory."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _open(path: Path) -> InputContainer:
    # A file that names other files or addresses, as a playlist does, gets no further than the disk.
    return av.open(
        f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="replace"
    )


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic and stream.codec_context:
            return stream
    raise PisrError(f"{path} has no video that can be decoded; give a video file")


def _stated_end_s(container: InputContainer, video: VideoStream) -> float:
    if video.duration and video.time_base:
        return float(((video.start_time or 0) + video.duration) * video.time_base)
    return (container.duration or 0) / av.time_base


def decode(container: InputContainer, video: VideoStream, path: Path) -> Iterator[Item]:
    """The video's frames and the other streams' packets, in the file's order."""
    video.thread_type = "AUTO"
    reached_s, last = 0.0, None
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = packet.pts + (packet.duration or 0)
            reached_s = max(reached_s, float(end * packet.time_base))
        if packet.stream is not video:
            yield from [packet] if packet.size else []
            continue
        try:
            frames = video.decode(packet)
        except av.InvalidDataError:
            if last is not None:
                raise
            continue  # a recording may start between key frames
        for frame in frames:
            if last is not None and (frame.pts is None or frame.pts <= last[0]):
                frame.pts = sum(last)  # encoders take only rising timestamps
            frame.pts = frame.pts or 0
            last = frame.pts, frame.duration or 1
            yield frame
    end_s = _stated_end_s(container, video)
    if reached_s < end_s - min(0.1 * end_s + 0.1, 3):
        raise PisrError(
            f"{path} is truncated, at {reached_s:.1f} of {end_s:.1f} s; get a whole copy"
        )


def _deinterlaced(items: Iterator[Item], video: VideoStream) -> Iterator[Item]:
    graph = av.filter.Graph()
    filters = graph.add("bwdif", "mode=send_frame"), graph.add("settb", str(video.time_base))
    graph.link_nodes(graph.add_buffer(template=video), *filters, graph.add("buffersink"))

    def push(frame: av.VideoFrame | None) -> Iterator[Item]:
        graph.vpush(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.vpull()

    for item in items:
        yield from push(item) if isinstance(item, av.VideoFrame) else [item]
    yield from push(None)


def enlarge(
    items: Iterator[Item], upscaler: Upscaler, encoder: VideoStream, siting: Siting
) -> Iterator[Item]:
    context, scale = encoder.codec_context, upscaler.scale
    width, height, layout = context.width, context.height, str(context.pix_fmt)
    converter = av.video.reformatter.VideoReformatter()
    for item in items:
        if not isinstance(item, av.VideoFrame):
            yield item
            continue
        frame = item
        form = frame.width * scale, frame.height * scale, frame.format.name.replace("yuvj", "yuv")
        if form != (width, height, layout):
            rgb = frame.format.is_rgb or frame.format.has_palette
            frame = converter.reformat(
                frame,
                width // scale,
                height // scale,
                layout,
                interpolation="BICUBIC",
                dst_colorspace=av.video.reformatter.Colorspace.ITU709 if rgb else None,
                dst_color_range=context.color_range,
            )
        big = av.VideoFrame(width, height, layout)
        big.pts, big.duration, big.time_base = item.pts, item.duration, context.time_base
        bits = frame.format.components[0].bits
        upscaler.frame(planes_of(frame), planes_of(big), siting=siting, bits=bits)
        yield big


def encode(
    items: Iterator[Item],
    output: OutputContainer,
    encoder: VideoStream,
    copies: dict[int, Any],
    bar: "tqdm[Any]",
) -> None:
    durations: dict[int | None, int] = {}  # encoders drop them, and the last frame needs its own

    def write(frame: av.VideoFrame | None) -> None:
        for packet in encoder.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)

    for item in items:
        if isinstance(item, av.VideoFrame):
            durations[item.pts] = item.duration
            write(item)
            bar.update()
        elif item.stream.index in copies:
            item.stream = copies[item.stream.index]
            output.mux(item)
    write(None)


def _copy_stream(output: OutputContainer, stream: Any, target: Path, notes: list[str]) -> Any:
    if stream.type in ("audio", "subtitle", "attachment"):
        try:
            return output.add_stream_from_template(stream)
        except ValueError as error:
            if stream.type != "attachment":
                raise PisrError(
                    f"{target} cannot hold the input's {stream.type} as it is; keep the input's "
                    "kind of file, or name the output .mkv"
                ) from error
    if stream.type != "data" or not stream.container.chapters():  # MP4's chapters look like data
        notes.append(f"stream {stream.index} ({stream.type}) is left out")
    return None


def _transcode(
    upscaler: Upscaler, source: Path, target: Path, partial: Path, options: Options
) -> list[str]:
    notes: list[str] = []
    with _open(source) as container:
        video = _main_stream(container, source)
        options.check_size(source, video.width * upscaler.scale, video.height * upscaler.scale)
        size, indexes = source.stat().st_size, [s.index_entries for s in container.streams]
        if any(index[-1].pos + index[-1].size > size for index in indexes if len(index)):
            raise PisrError(f"{source} is truncated: its index runs past its end; get a whole copy")
        # The first frame knows the colour tags, rotation and HDR data.
        items = decode(container, video, source)
        first = next((item for item in items if isinstance(item, av.VideoFrame)), None)
        if first is None:
            raise PisrError(f"{source} has no frames; get a whole copy")
    with _open(source) as container, av.open(f"file:{partial}", "w") as output:
        video, copies = _main_stream(container, source), {}
        for stream in container.streams:
            if stream is video:
                encoder, siting = add_encoder(
                    output, video, first, target, upscaler.scale, options, notes
                )
                made = encoder
            elif (made := _copy_stream(output, stream, target, notes)) is None:
                continue
            else:
                copies[stream.index] = made
            made.disposition = stream.disposition
            stale = ("encoder", "duration", "bps", "number_of_", "_statistics")
            tags = {k: v for k, v in stream.metadata.items() if not k.lower().startswith(stale)}
            made.metadata.update(
                {k: v for k, v in tags.items() if not options.strip or k == "language"}
            )
        output.metadata.update({} if options.strip else container.metadata)
        output.set_chapters(container.chapters())
        try:
            output.start_encoding()
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise PisrError(
                f"{target} cannot be encoded at {encoder.width}x{encoder.height} "
                f"({error.strerror}); name it .mkv, or change --codec or --crf"
            ) from error

        items = decode(container, video, source)
        if first.interlaced_frame:
            items = _deinterlaced(items, video)
            notes.append("deinterlaced")
        with (
            ahead(items, _DEPTH) as decoded,
            ahead(enlarge(decoded, upscaler, encoder, siting), _DEPTH) as enlarged,
            tqdm(total=video.frames or None, unit="frame", leave=False, disable=None) as bar,
        ):
            encode(enlarged, output, encoder, copies, bar)
    return notes


def upscale_video(upscaler: Upscaler, source: Path, target: Path, options: Options) -> list[str]:
    """Returns notes on whatever the new file could not keep."""
    if options.compare:
        raise PisrError(f"{source} is a video, and --compare is for images; leave it out")
    try:
        with atomic_path(target) as partial:
            return _transcode(upscaler, source, target, partial, options)
    except av.FFmpegError as error:
        if lacks_memory(error):
            raise
        raise PisrError(
            f"{source} is truncated, damaged or not a video ({first_line(error.strerror)}); "
            "get a whole copy"
        ) from error
