"""Take still images from a video."""

from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from pisr.media.video import filtering
from pisr.media.video.colour import EXACT, is_rgb, yuv_colour
from pisr.media.video.opening import open_input, videos_of, wrap_read_errors
from pisr.runtime.arrays import Array
from pisr.runtime.errors import PisrError

_SEEK_S = 2  # frames further apart than this are reached by seeking to a key frame


def _by_seeking(
    container: InputContainer, video: VideoStream, count: int
) -> Iterator[av.VideoFrame]:
    seen = set()
    for number in range(count):
        offset = (container.duration or 0) * (2 * number + 1) // (2 * count)
        container.seek((container.start_time or 0) + offset)
        packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(video))
        for frame in islice((frame for packet in packets for frame in packet.decode()), 1):
            if frame.pts not in seen:
                seen.add(frame.pts)
                yield frame


def _by_decoding(path: Path, video: VideoStream, count: int) -> Iterator[av.VideoFrame]:
    with open_input(path, path) as again:
        total = sum(bool(p.size) and not p.is_discard for p in again.demux(video.index))
    wanted = {total * (2 * number + 1) // (2 * count) for number in range(count)}
    frames = video.container.decode(video)  # type: ignore[attr-defined]
    return (frame for number, frame in enumerate(frames) if number in wanted)


def spaced_frames(path: Path, count: int) -> Iterator[Array]:
    """Up to `count` upright frames, spread evenly through the file, as uint8 RGB (H, W, 3)."""
    with open_input(path, path) as container, wrap_read_errors(path):
        if not (videos := videos_of(container)):
            raise PisrError(f"{path} has no video that can be decoded; give a video file")
        video = videos[0]
        is_long = (container.duration or 0) > _SEEK_S * av.time_base * count
        frames = (
            _by_seeking(container, video, count) if is_long else _by_decoding(path, video, count)
        )
        for frame in frames:
            if not is_rgb(frame):
                yuv_colour(frame).tag(frame)
            upright = filtering.upright_filters(filtering.display_matrix(video, frame)) or []
            frame = filtering.Filters(filtering.crop_filters(video) + upright).once(frame)
            yield frame.to_ndarray(format="rgb24", interpolation=EXACT)
