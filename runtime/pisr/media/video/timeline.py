"""Put a file's packets on one clock that starts near zero and runs straight through."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import av
from av.container import InputContainer

from pisr.media.video.opening import is_recording

if TYPE_CHECKING:
    Packet: TypeAlias = av.Packet[Any]
else:
    Packet = av.Packet  # which is generic only to type checkers

JOIN_GAP_S = 10  # a recording's clock that leaps further than this belongs to another recording
_JITTER_S = 0.1  # and so does one that goes back by more than this
_JOIN_PACKETS = 1000  # how long to wait for every stream to reach a join
_LATE_START_S = 60  # a later start is a clock's reading, and not a delay that someone chose
_PRIMING_S = 0.15  # the most that an audio encoder puts before the first real sample


def seconds(packet: Packet, stamp: int | None) -> float:
    return (stamp or 0) * float(packet.time_base)


def _is_continuous(packet: Packet) -> bool:
    """Subtitles and data come now and then, so their gaps mean nothing."""
    return packet.dts is not None and packet.stream.type in ("video", "audio")  # type: ignore[union-attr]


def _shifted(packet: Packet, offset_s: float) -> Packet:
    ticks = round(offset_s / float(packet.time_base))
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
    return packet


def start_s(container: InputContainer) -> float:
    """The time in the input that becomes zero."""
    start = (container.start_time or 0) / av.time_base
    return start if is_recording(container) or start > _LATE_START_S else 0


def _joined(packets: Iterator[Packet], offset_s: float) -> Iterator[Packet]:
    """Move each recording up to the end of the one before. Its streams move together."""
    last_s: dict[int, float] = {}  # each stream's latest decoding time, on the input's clock
    end_s: dict[int, float] = {}  # and where it has reached, on the output's
    held: list[Packet] = []  # packets from beyond a join
    starts_s: dict[int, float] = {}  # where their streams begin
    again = deque[Packet]()
    while (packet := again.popleft() if again else next(packets, None)) is not None or held:
        if packet is not None and _is_continuous(packet):
            index, time_s = packet.stream_index, seconds(packet, packet.dts)
            shown_s = time_s if packet.pts is None else seconds(packet, packet.pts)
            reached_s = max(end_s.values()) - offset_s if last_s else time_s
            if index in starts_s or not (
                last_s.get(index, time_s) - _JITTER_S <= time_s <= reached_s + JOIN_GAP_S
            ):
                starts_s.setdefault(index, shown_s)
                held.append(packet)
            else:
                last_s[index] = time_s
                ended_s = shown_s + seconds(packet, packet.duration) + offset_s
                end_s[index] = max(end_s.get(index, 0), ended_s)
                yield _shifted(packet, offset_s)
        elif packet is not None and held:
            held.append(packet)
        elif packet is not None:
            yield _shifted(packet, offset_s)
        if held and (
            packet is None or starts_s.keys() >= last_s.keys() or len(held) > _JOIN_PACKETS
        ):
            latest_s = max(end_s.values())
            offset_s = max(end_s.get(i, latest_s) - start for i, start in starts_s.items())
            again.extendleft(reversed(held))
            last_s, held, starts_s = {}, [], {}


def _without_cut_audio(packets: Iterator[Packet]) -> Iterator[Packet]:
    """Drop the audio that an edit list cuts, except what a decoder needs before it starts."""
    cut: dict[int, bool] = {}
    for packet in packets:
        if packet.is_discard and packet.stream and packet.stream.type == "audio":
            time_s = seconds(packet, packet.pts)
            earliest_s = -2 * seconds(packet, packet.duration)
            is_cut = cut.setdefault(packet.stream_index, time_s < -_PRIMING_S)
            if time_s >= 0 or (is_cut and time_s <= earliest_s):
                continue
        yield packet


def on_one_clock(packets: Iterator[Packet], container: InputContainer) -> Iterator[Packet]:
    offset_s = -start_s(container)
    if is_recording(container):
        return _joined(packets, offset_s)
    return (_shifted(packet, offset_s) for packet in _without_cut_audio(packets))
