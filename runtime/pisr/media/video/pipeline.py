"""Upscale one video. Decoding, enlarging and encoding each have a thread."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
from av.container import OutputContainer

from pisr.media.job import Job, Result
from pisr.media.video.carrying import Convert
from pisr.media.video.compression import level_of
from pisr.media.video.container import Plan, muxer_for
from pisr.media.video.description import check_video
from pisr.media.video.encoding import Encoder
from pisr.media.video.enlarging import Enlarger
from pisr.media.video.opening import frame_rate, is_cover
from pisr.media.video.overlap import ahead
from pisr.media.video.reader import Reader, open_reader
from pisr.media.video.timeline import Packet
from pisr.media.video.track import Frame, Track
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Update
from pisr.runtime.upscaler import Upscaler

_QUEUED = 4  # frames and packets between two threads
_STREAMABLE = ("matroska", "webm")


def _decoded(reader: Reader, tracks: Mapping[int, Track]) -> Iterator[Frame | Packet]:
    for packet in reader.packets():
        track = tracks.get(packet.stream_index)
        yield from track.decode(packet) if track else [packet]
    for track in tracks.values():
        yield from track.decode(None)


def _enlarged(
    items: Iterator[Frame | Packet], enlargers: Mapping[int, Enlarger]
) -> Iterator[Frame | Packet]:
    for item in items:
        if isinstance(item, Frame):
            item = item._replace(pixels=enlargers[item.stream_index](item.pixels, item.stretch))
        yield item


def _encoded(
    items: Iterator[Frame | Packet],
    encoders: Mapping[int, Encoder],
    carriers: Mapping[int, Convert],
    job: Job,
    total: int,
) -> Iterator[Packet]:
    done = 0
    for item in items:
        if isinstance(item, Frame):
            yield from encoders[item.stream_index].encode(item.pixels, item.is_last)
            done += 1
            job.progress(Update(str(job.source), done, total if done <= total else None))
        elif item.stream_index in carriers:
            yield from carriers[item.stream_index](item)
    for convert in carriers.values():
        yield from convert(None)
    if done != total:
        job.progress(Update(str(job.source), done, done))


def _mux(packets: Iterator[Packet], output: OutputContainer) -> None:
    """Muxers refuse decoding times that go back, which they do by a little in many recordings."""
    step = 0 if output.format.flags & av.format.Flags.ts_nonstrict.value else 1
    earliest: dict[int, int] = {}
    for packet in packets:
        if packet.dts is not None and packet.stream:
            packet.rescale_ts(packet.stream.time_base)
            packet.dts = max(packet.dts, earliest.get(packet.stream_index, packet.dts))
            packet.pts = packet.dts if packet.pts is None else max(packet.pts, packet.dts)
            earliest[packet.stream_index] = packet.dts + step
        output.mux(packet)


def _estimated_frames(reader: Reader) -> int:
    length_s = (reader.container.duration or 0) / av.time_base
    return sum(v.frames or round(length_s * frame_rate(v)) for v in reader.videos)


@contextmanager
def _wrap_write_errors(job: Job, track: Track) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise
        width, height = track.settings.size
        raise PisrError(
            f"{job.target} cannot be written as {track.codec.name} at {width}x{height} "
            f"({error.strerror}); name it .mkv, or change --codec or --crf"
        ) from error


def _write(
    file: Path | str,
    reader: Reader,
    plan: Plan,
    tracks: Mapping[int, Track],
    upscaler: Upscaler,
    job: Job,
) -> None:
    encoders: dict[int, Encoder] = {}
    carriers: dict[int, Convert] = {}
    with av.open(file, "w", plan.muxer, container_options=plan.options) as output:
        # Attachments go last, which is where Matroska's muxer needs them.
        for stream in sorted(
            reader.container.streams, key=lambda s: s.type == "attachment" or is_cover(s)
        ):
            if stream.index in tracks:
                encoders[stream.index] = tracks[stream.index].encoder(output)
                made = encoders[stream.index].stream
            elif stream.index in plan.routes:
                made, carriers[stream.index] = plan.routes[stream.index].add(output)
            else:
                continue
            made.disposition = stream.disposition
            made.metadata.update(plan.tags_of(stream))
        plan.write_tags_and_chapters(output)
        output.start_encoding()
        enlargers = {index: track.enlarger(upscaler) for index, track in tracks.items()}
        total = _estimated_frames(reader)
        with (
            ahead(_decoded(reader, tracks), _QUEUED) as decoded,
            ahead(_enlarged(decoded, enlargers), _QUEUED) as enlarged,
        ):
            _mux(_encoded(enlarged, encoders, carriers, job, total), output)


def upscale_video(job: Job) -> Result:
    muxer = muxer_for(job.suffix)
    with open_reader(job.source) as reader, ExitStack() as stack:
        tracks = {video.index: Track(video, reader, muxer, job) for video in reader.videos}
        plan, main = Plan(reader, muxer, job.options.strip), tracks[reader.videos[0].index]
        model, upscaler = job.models.choose(main.ratio, level_of(reader))
        streamed = job.to_pipe and muxer in _STREAMABLE
        path = None if streamed else stack.enter_context(job.output())
        with _wrap_write_errors(job, main):
            file = path or f"pipe:{stack.enter_context(job.open_pipe()).fileno()}"
            _write(file, reader, plan, tracks, upscaler, job)
        late = reader.late_streams()
        left_out = check_video(path, job.target, reader, plan, list(tracks.values()))
        left_out |= plan.stripped | {f"late {kind} stream" for kind in late}
        if reader.starts_between_key_frames:
            left_out.add("frames before the first key frame")
        notes = [note for track in tracks.values() for note in track.notes()]
        notes += [route.note for route in plan.routes.values() if route.note]
        notes += [f"left out: {', '.join(sorted(left_out))}"] * bool(left_out)
    return Result(
        path=job.target,
        model=model,
        size=main.upright_size,
        frames=main.frames,
        notes=tuple(dict.fromkeys(notes)),
    )
