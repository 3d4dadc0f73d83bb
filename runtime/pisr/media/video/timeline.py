"""Put a file's packets on one clock that starts near zero and runs straight through."""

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
_PAUSE_S = 1  # and so does one that skips this much of both video and audio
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


class _Joiner:
    """Moves each recording up to the end of the one before. Its streams move together."""

    def __init__(self, offset_s: float) -> None:
        self._offset_s = offset_s
        self._last_s: dict[int, float] = {}  # each stream's latest decoding time, before the shift
        self._ends_s: dict[int, float] = {}  # and where it has reached, after it
        self._held: list[Packet] = []  # packets from beyond a join
        self._starts_s: dict[int, float] = {}  # where their streams begin
        self._has_leapt = False

    def _is_beyond_join(self, packet: Packet) -> bool:
        index, time_s = packet.stream_index, seconds(packet, packet.dts)
        if index in self._starts_s or not self._last_s:
            return bool(self._last_s)
        gap_s = time_s + self._offset_s - max(self._ends_s.values())
        has_leapt = gap_s > JOIN_GAP_S or time_s < self._last_s.get(index, time_s) - _JITTER_S
        self._has_leapt |= has_leapt
        return has_leapt or (gap_s > _PAUSE_S and len(self._last_s) > 1)

    def _push(self, packet: Packet) -> Iterator[Packet]:
        index = packet.stream_index
        shown_s = seconds(packet, packet.dts if packet.pts is None else packet.pts)
        if not _is_continuous(packet):
            is_held = bool(self._held)
        elif is_held := self._is_beyond_join(packet):
            self._starts_s.setdefault(index, shown_s)
        else:
            self._last_s[index] = seconds(packet, packet.dts)
            end_s = shown_s + seconds(packet, packet.duration) + self._offset_s
            self._ends_s[index] = max(self._ends_s.get(index, 0), end_s)
        if not is_held:
            yield _shifted(packet, self._offset_s)
            return
        self._held.append(packet)
        if self._starts_s.keys() >= self._last_s.keys() or len(self._held) > _JOIN_PACKETS:
            yield from self._release()

    def _release(self) -> Iterator[Packet]:
        if self._has_leapt or self._starts_s.keys() >= self._last_s.keys():
            ends_s, latest_s = self._ends_s, max(self._ends_s.values())
            self._offset_s = max(ends_s.get(i, latest_s) - s for i, s in self._starts_s.items())
        held = self._held
        self._last_s, self._held, self._starts_s, self._has_leapt = {}, [], {}, False
        for packet in held:
            yield from self._push(packet)

    def join(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        for packet in packets:
            yield from self._push(packet)
        while self._held:
            yield from self._release()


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
        return _Joiner(offset_s).join(packets)
    return (_shifted(packet, offset_s) for packet in _without_cut_audio(packets))
