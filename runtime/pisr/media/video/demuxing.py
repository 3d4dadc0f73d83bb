"""A file's packets, with an error wherever the container shows that some are missing."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import av
from av.container import InputContainer

from pisr.media.source import Source
from pisr.media.video.logs import Line, log_enabled
from pisr.media.video.opening import damaged, is_format, open_input, videos_of, wrap_read_errors
from pisr.media.video.timeline import JOIN_GAP_S, Packet, seconds
from pisr.runtime.errors import PisrError

_SUSPECT_PACKETS = 4  # how soon after a corrupt packet a gap is put down to it
# Where AVI and ASF headers state the file's size, less 8 bytes in AVI.
_STATED_SIZE = re.compile(rb"^RIFF(.{4})AVI |\xa1\xdc\xab\x8c.{36}(.{8})", re.DOTALL)
# Formats that end with a whole unit. MPEG-TS has three sizes of unit; 0 is a frame's size.
_UNITS = {"mpegts": (188, 192, 204), "yuv4mpegpipe": (0,)}


def _check_log(lines: list[Line], container: InputContainer, name: object) -> None:
    """A demuxer skips what it cannot parse, and says so only in the log."""
    for level, component, message in lines:
        if level <= av.logging.ERROR and component == container.format.name:
            raise damaged(name, message)


def _check_size(container: InputContainer, source: Source) -> None:
    indexes = [stream.index_entries for stream in container.streams]
    sizes = [index[-1].pos + index[-1].size for index in indexes if index]
    if stated := _STATED_SIZE.search(source.head):
        sizes.append(int.from_bytes(stated[1] or stated[2], "little") % (2**32 - 1))  # or unknown
    if container.size and max(sizes, default=0) > container.size:
        raise damaged(source, "it is shorter than its header says")


@contextmanager
def open_whole(source: Source, probe: bool = True) -> Iterator[InputContainer]:
    """Refuses at once the damage that the header, the index and the first packets show."""
    with log_enabled(), ExitStack() as stack:
        with av.logging.Capture() as lines:
            container = stack.enter_context(open_input(source.pipe or source.path, source, probe))
        if not is_format(container, "mov"):  # whose demuxer logs harmless faults as errors too
            _check_log(lines, container, source)
        elif source.pipe and b"moov" not in source.head:
            raise PisrError(
                f"{source} is an MP4 with its index at the end, which a pipe cannot reach; "
                "give the file by name, or pipe Matroska or MPEG-TS"
            )
        _check_size(container, source)
        yield container


class _Tally:
    """What has been read, to compare with what the container promises."""

    def __init__(self, container: InputContainer, name: object) -> None:
        self._container, self._name = container, name
        self._indexed = {video.index: len(video.index_entries) for video in videos_of(container)}
        self._counts = Counter[int]()
        self._times_s: dict[int, float] = {}  # of each video stream's latest packet
        self._end_s = self._longest_step_s = 0.0
        self._suspect = 0
        self._place: tuple[int, int] | None = None  # the latest known position, and size

    def add(self, packet: Packet) -> None:
        index = packet.stream_index
        if packet.is_corrupt and not is_format(self._container, "mpegts"):
            raise damaged(self._name, "a packet is incomplete")
        self._counts[index] += 1
        self._place = self._place if packet.pos is None else (packet.pos, packet.size)
        if (stamp := packet.pts if packet.dts is None else packet.dts) is None:
            return
        time_s, length_s = seconds(packet, stamp), seconds(packet, packet.duration)
        self._end_s = max(self._end_s, time_s + length_s)
        if index in self._indexed:
            step_s = time_s - self._times_s.get(index, time_s)
            self._times_s[index], self._longest_step_s = time_s, max(self._longest_step_s, step_s)
            # In MPEG-TS a healthy join is marked as corrupt too, but it goes on with a key frame.
            if (
                self._suspect
                and not packet.is_keyframe
                and 0 < 1.6 * length_s < step_s < JOIN_GAP_S
            ):
                raise damaged(
                    self._name, f"frames are missing after the first {self._counts[index]}"
                )
            self._suspect = _SUSPECT_PACKETS if packet.is_corrupt else max(self._suspect - 1, 0)

    def _stated_length_s(self) -> float:
        """0 where the demuxer notices an early end by itself, or the length is only a guess."""
        container = self._container
        if is_format(container, "matroska") or is_format(container, "mov"):
            return 0
        is_stated = container.duration_estimation_method == "stream" and container.size
        return (container.duration or 0) / av.time_base if is_stated else 0

    def check_end(self) -> None:
        container, stated_s = self._container, self._stated_length_s()
        for index, count in self._indexed.items():
            if self._counts[index] < count:
                raise damaged(self._name, f"it has {self._counts[index]} of {count} frames")
        if self._end_s + self._longest_step_s < stated_s - min(0.1 * stated_s, 3):
            raise damaged(self._name, f"it stops at {self._end_s:.1f} of {stated_s:.1f} s")
        if (units := _UNITS.get(container.format.name)) and self._place and container.size:
            position, size = self._place
            if all((container.size - position) % (unit or size) for unit in units):
                raise damaged(self._name, "it stops within a packet")


def whole_packets(container: InputContainer, name: object) -> Iterator[Packet]:
    """Of a container from `open_whole`."""
    packets, tally = container.demux(), _Tally(container, name)
    while True:
        with av.logging.Capture() as lines, wrap_read_errors(name):
            packet = next(packets, None)
        _check_log(lines, container, name)
        if packet is None:
            break
        if packet.size:
            tally.add(packet)
            yield packet
    tally.check_end()


def late_streams(container: InputContainer) -> list[str]:
    """The types of streams that first appeared after the header was read, which PyAV skips."""
    found = re.findall(r"^ +Stream #0:(\d+).*?: (\w+): ", container.dumps_format(), re.M)
    return [kind.lower() for index, kind in found if int(index) >= len(container.streams)]
