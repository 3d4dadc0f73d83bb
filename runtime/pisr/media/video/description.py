"""Describe an input and its output alike, for the check between them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pisr.media.check import Contents, check_output
from pisr.media.source import Source
from pisr.media.video import codecs, side_data, tags
from pisr.media.video.carrying import kind_of
from pisr.media.video.container import Plan
from pisr.media.video.decoding import has_alpha
from pisr.media.video.demuxing import open_whole, whole_packets
from pisr.media.video.logs import MUTED
from pisr.media.video.opening import stated_end_s, videos_of
from pisr.media.video.reader import Reader
from pisr.media.video.track import Track

_SLACK_S = 0.25  # audio codecs pad their ends, and containers count that differently
_LAST_PACKET_S = 1  # the most that a packet of no stated duration may last


def _expected(reader: Reader, plan: Plan, tracks: Sequence[Track]) -> Contents:
    main, videos = tracks[0], [track.stream for track in tracks]
    # A stream with no packets has nothing to lose. An attachment never has any.
    others = [s for s in plan.streams if s.index in reader.ends_s or s.type == "attachment"]
    carried = [stream for stream in others if stream.index in plan.routes]
    return Contents(
        size=main.settings.size,
        frames=sum(track.frames for track in tracks),
        alpha=main.alpha,
        bits=main.bits,
        extras=(
            *map(kind_of, videos + others),
            *plan.kinds(videos + carried),
            *main.settings.kinds,
        ),
    )


def _nearest_end_s(reader: Reader, plan: Plan, tracks: Sequence[Track], end_s: float) -> float:
    """A right output lasts for the video and audio, and perhaps for subtitles that outlast them."""
    audio = [s.index for s in plan.streams if s.type == "audio" and s.index in plan.routes]
    least_s = max([track.end_s for track in tracks] + [reader.ends_s.get(i, 0) for i in audio])
    return min(max(end_s, least_s), max(least_s, *reader.ends_s.values()) + _LAST_PACKET_S)


def _found(path: Path, name: object, needs_frame: bool) -> Contents:
    with open_whole(Source(path), probe=False) as container:
        videos = videos_of(container)
        main, context = videos[0], videos[0].codec_context
        kinds = tags.file_kinds(container) | side_data.stream_kinds(main)
        if "display_matrix" in context.coded_side_data:
            kinds.add(side_data.ROTATION)
        frames, first, context.options = 0, None, {**MUTED, "skip_loop_filter": "all"}
        for packet in whole_packets(container, name):
            frames += packet.stream in videos
            if packet.stream is main and (not context.format or (needs_frame and not first)):
                first = next(iter(main.decode(packet)), None)
        assert context.format is not None
        return Contents(
            size=(context.width, context.height),
            frames=frames,
            duration_s=stated_end_s(container, path),
            alpha=has_alpha(main),
            bits=codecs.bits(context.format),
            extras=(
                *map(kind_of, container.streams),
                *kinds | (side_data.frame_kinds(first) if first else set()),
            ),
        )


def check_video(
    path: Path | None, name: object, reader: Reader, plan: Plan, tracks: Sequence[Track]
) -> set[str]:
    """Check the output at `path`, unless it went down a pipe. Returns the kinds left out."""
    main, expected = tracks[0], _expected(reader, plan, tracks)
    left_out = plan.lost & set(expected.extras)
    for track in tracks:
        left_out |= track.kinds - track.held
        if track.alpha and not track.settings.layout.components[-1].is_alpha:
            left_out.add("transparency")
    if path is None:
        return left_out
    # Each container holds its own share of a stream's side data.
    excused = {kind: kind for kind in left_out | side_data.stream_kinds(main.stream)}
    if "transparency" in left_out:
        excused["alpha"] = "transparency"
    if codecs.bits(main.settings.layout) < main.bits:
        excused["bits"] = ""  # the track's own note names the new format
    needs_frame = not main.settings.kinds.isdisjoint(side_data.IN_FRAMES.values())
    found = _found(path, name, needs_frame)
    if plan.muxer in ("matroska", "mov", "mp4", "webm"):  # others round or estimate their length
        end_s = _nearest_end_s(reader, plan, tracks, found.duration_s or 0)
        expected = replace(expected, duration_s=end_s)
    lost = check_output(name, expected, found, excused, _SLACK_S)
    return left_out | set(filter(None, lost))
