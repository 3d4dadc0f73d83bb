"""An input video, which is read once, so that it may be a pipe."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from av.container import InputContainer
from av.stream import Stream
from av.video.stream import VideoStream

from pisr.media.source import Source
from pisr.media.video import demuxing, timeline
from pisr.media.video.opening import stated_end_s, videos_of
from pisr.media.video.timeline import Packet, seconds
from pisr.runtime.errors import PisrError

HEAD_FRAMES = 16
_HEAD_BYTES = 32_000_000  # no more is read ahead, once there is a frame
_HEAD_PACKETS = 2000


class Reader:
    """`head` has each stream's first packets, from which the output is planned."""

    def __init__(self, container: InputContainer, source: Source) -> None:
        self.container, self.source = container, source
        self.ends_s: dict[int, float] = defaultdict(float)  # of each stream, so far
        self.head: dict[int, list[Packet]] = defaultdict(list)
        self.starts_between_key_frames = False
        whole = demuxing.whole_packets(container, source)
        self._rest = timeline.on_one_clock(whole, container)
        videos = videos_of(container)
        self._read = self._read_head(videos)
        self.videos = [video for video in videos if self.head[video.index]]
        if not self.videos:
            raise PisrError(f"{source} has no video that can be decoded; give an image or a video")
        if not all(video.codec_context.format for video in self.videos[1:]):
            raise self._unlike_parts()

    def _unlike_parts(self) -> PisrError:
        return PisrError(
            f"{self.source} goes on in a new video stream, as unlike recordings do when they are "
            "joined; upscale each one by itself"
        )

    def _read_head(self, videos: list[VideoStream]) -> list[Packet]:
        wanted = dict.fromkeys((stream.index for stream in self.container.streams.audio), 1)
        wanted |= dict.fromkeys((video.index for video in videos), HEAD_FRAMES)
        read, size, started = [], 0, False
        for packet in self._rest:
            index, is_video = packet.stream_index, packet.stream in videos
            if is_video and not self.head[index] and not packet.is_keyframe:
                self.starts_between_key_frames = True
                continue
            read.append(packet)
            self.head[index].append(packet)
            size += packet.size
            if not (is_video and packet.is_discard):
                started |= is_video
                wanted[index] = wanted.get(index, 0) - 1
            is_full = started and (size > _HEAD_BYTES or len(read) > _HEAD_PACKETS)
            if is_full or max(wanted.values(), default=0) <= 0:
                break
        return read

    def others(self) -> list[Stream]:
        """The streams that are not enlarged, less those that are only a container's structure."""
        chapters = len(self.container.chapters())

        def is_structure(stream: Stream) -> bool:
            return stream.type == "data" and (
                stream.name == "dvd_nav_packet"
                or "timecode" in stream.metadata
                or stream.frames == chapters > 0
            )

        return [s for s in self.container.streams if s not in self.videos and not is_structure(s)]

    def late_streams(self) -> list[str]:
        """The types of the streams, other than video, that began too late to be read."""
        late = demuxing.late_streams(self.container)
        if "video" in late:
            raise self._unlike_parts()
        return late

    def packets(self) -> Iterator[Packet]:
        """All of them, from the start. Call it once."""
        read, self._read = iter(self._read), []
        for packet in chain(read, self._rest):
            if not packet.is_discard:
                end_s = seconds(packet, packet.pts) + seconds(packet, packet.duration)
                self.ends_s[packet.stream_index] = max(self.ends_s[packet.stream_index], end_s)
            yield packet

    def held_until_s(self) -> float:
        """Once all is read: the stated end, if no packet lasts until then, and otherwise 0."""
        if self.source.pipe or self.container.duration_estimation_method != "stream":
            return 0
        end_s = stated_end_s(self.container, self.source.path) - timeline.start_s(self.container)
        return end_s if end_s > max(self.ends_s.values()) + 0.1 else 0


@contextmanager
def open_reader(source: Source) -> Iterator[Reader]:
    with demuxing.open_whole(source) as container:
        yield Reader(container, source)
