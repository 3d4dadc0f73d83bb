"""A file's packets, with an error wherever the container shows that some are missing."""

import re
from collections.abc import Iterator

import av
from av.container import InputContainer

from pisr.media.video.logs import Line, captured_log
from pisr.media.video.opening import damaged, is_format, is_recording, wrap_read_errors
from pisr.media.video.timeline import JOIN_GAP_S, Packet

_SUSPECT_PACKETS = 4  # how soon after a corrupt packet a gap is put down to it


def check_log(lines: list[Line], container: InputContainer, name: object) -> None:
    """A demuxer skips what it cannot parse, and says so only in the log."""
    for level, component, message in lines:
        if level <= av.logging.ERROR and component == container.format.name:
            raise damaged(name, message)


def check_index(container: InputContainer, name: object) -> None:
    """Refuse a truncated file before any work, if its index is at the front."""
    for stream in container.streams:
        index, size = stream.index_entries, container.size
        if index and size and index[-1].pos + index[-1].size > size:
            raise damaged(name, "its index runs past its end")


def _check_length(container: InputContainer, name: object, end_s: float, step_s: float) -> None:
    """For the formats whose demuxers do not notice an early end. `step_s` is the longest frame."""
    if is_format(container, "avi"):  # FFmpeg shortens the duration to suit the file's size
        stated_s = max(float(s.frames * s.time_base) for s in container.streams.video)
    elif container.duration_estimation_method == "stream":
        stated_s = (container.duration or 0) / av.time_base
    else:
        return
    if end_s + step_s < stated_s - min(0.1 * stated_s, 3):
        raise damaged(name, f"it stops at {end_s:.1f} of {stated_s:.1f} s")


def late_streams(container: InputContainer) -> list[str]:
    """The types of streams that first appeared after the header was read, which PyAV skips."""
    with captured_log():
        found = re.findall(r"^ +Stream #0:(\d+).*?: (\w+): ", container.dumps_format(), re.M)
    return [kind.lower() for index, kind in found if int(index) >= len(container.streams)]


def whole_packets(container: InputContainer, name: object) -> Iterator[Packet]:
    packets, recording = container.demux(), is_recording(container)
    last_s: dict[int, float] = {}
    end_s = step_s = 0.0
    suspect = 0
    while True:
        with captured_log() as lines, wrap_read_errors(name):
            packet = next(packets, None)
        check_log(lines, container, name)
        if packet is None:
            break
        if not packet.size:
            continue
        if packet.is_corrupt and not recording:
            raise damaged(name, "a packet is incomplete")
        if (stamp := packet.pts if packet.dts is None else packet.dts) is not None:
            unit_s = float(packet.time_base)
            time_s, length_s = stamp * unit_s, (packet.duration or 0) * unit_s
            end_s = max(end_s, time_s + length_s)
            if packet.stream and packet.stream.type == "video":
                gap_s = time_s - last_s.get(packet.stream_index, time_s)
                last_s[packet.stream_index], step_s = time_s, max(step_s, gap_s)
                # A healthy join marks a packet as corrupt too, but goes on with a key frame.
                if suspect and not packet.is_keyframe and 0 < 1.6 * length_s < gap_s < JOIN_GAP_S:
                    raise damaged(name, "packets are missing")
                suspect = _SUSPECT_PACKETS if packet.is_corrupt else max(suspect - 1, 0)
        yield packet
    if not is_format(container, "matroska") and not is_format(container, "mov"):
        _check_length(container, name, end_s, step_s)
