"""Choose the output's container, and plan what goes into it besides the enlarged video."""

from collections.abc import Iterable

from av.container import OutputContainer

from pisr.media.formats import VIDEO_WRITABLE
from pisr.media.options import Options
from pisr.media.source import Source
from pisr.media.video import codecs, tags, timeline
from pisr.media.video.carrying import Route, Stream, choose_route, kind_of
from pisr.media.video.decoding import has_alpha
from pisr.media.video.opening import is_cover
from pisr.media.video.reader import Reader, open_reader
from pisr.runtime.errors import PisrError

_MUXERS = {
    "3gp": (".3gp",),
    "asf": (".asf", ".wmv"),
    "avi": (".avi",),
    "flv": (".flv",),
    "matroska": (".mkv",),
    "mov": (".mov", ".qt"),
    "mp4": (".f4v", ".m4v", ".mp4"),
    "mpegts": (".m2t", ".m2ts", ".mts", ".ts"),
    "webm": (".webm",),
}
_ROOMIEST = ".mkv"


def muxer_for(suffix: str) -> str:
    for muxer, suffixes in _MUXERS.items():
        if suffix in suffixes:
            return muxer
    raise PisrError(f"video cannot be written as {suffix}; choose from {' '.join(VIDEO_WRITABLE)}")


class Plan:
    """`streams` are the others that the user wants, and `lost` what the muxer cannot hold."""

    def __init__(self, reader: Reader, muxer: str, strip: bool) -> None:
        self._reader, self._strip, self.muxer = reader, strip, muxer
        others = reader.others()
        self.streams = [stream for stream in others if not strip or stream.type == "audio"]
        self.stripped = {kind_of(stream) for stream in others if stream not in self.streams}
        self._chapters = [] if strip else reader.container.chapters()
        self._tags = tags.kept_tags(reader.container.metadata, strip)
        routes = {stream.index: choose_route(stream, reader, muxer) for stream in self.streams}
        self.routes: dict[int, Route] = {i: route for i, route in routes.items() if route}
        self.lost = {kind_of(stream) for stream in self.streams if not routes[stream.index]}

        # Without this, MP4 drops 360-degree, 3D and Dolby Vision data.
        self.options = {"strict": "unofficial"}
        carried = [*reader.videos, *(s for s in self.streams if s.index in self.routes)]
        stream_tags = {k: v for stream in carried for k, v in self.tags_of(stream).items()}
        wanted = self.kinds(carried) - {tags.CHAPTERS}

        def lost_tags(options: dict[str, str]) -> set[str]:
            return wanted and wanted - tags.surviving_kinds(muxer, options, self._tags, stream_tags)

        lost = lost_tags(self.options)
        if lost and muxer in ("mp4", "mov") and not any(map(is_cover, carried)):
            # QuickTime keys hold any tag, but no cover art, and fewer players show them.
            keyed = self.options | {"movflags": "use_metadata_tags"}
            if (fewer := lost_tags(keyed)) < lost:
                self.options, lost = keyed, fewer
        self.lost |= lost
        if self._chapters and muxer in ("avi", "flv", "mpegts"):
            self.lost.add(tags.CHAPTERS)

    def kinds(self, streams: Iterable[Stream]) -> set[str]:
        """The kinds of metadata to keep, of the file and of these streams."""
        stream_tags = (self.tags_of(stream) for stream in streams if not is_cover(stream))
        kinds = tags.tag_kinds([self._tags, *stream_tags])
        return kinds | {tags.CHAPTERS} if self._chapters else kinds

    def tags_of(self, stream: Stream) -> dict[str, str]:
        return tags.kept_tags(stream.metadata, self._strip)

    def write_tags_and_chapters(self, output: OutputContainer) -> None:
        output.metadata.update(self._tags)
        start_s = timeline.start_s(self._reader.container)
        for chapter in self._chapters:
            shift = round(start_s / float(chapter["time_base"]))
            chapter["start"] = max(chapter["start"] - shift, 0)
            chapter["end"] = max(chapter["end"] - shift, 0)
        output.set_chapters(self._chapters)


def _cost(reader: Reader, muxer: str, options: Options) -> tuple[int, ...]:
    """What choosing this muxer would lose or change, gravest first."""
    plan = Plan(reader, muxer, options.strip)
    chosen = [(video, codecs.choose_codec(video, muxer, options.codec)) for video in reader.videos]
    return (
        any(muxer not in codec.muxers for _, codec in chosen),
        any(has_alpha(video) and not codecs.keeps_alpha(codec, muxer) for video, codec in chosen),
        len(plan.lost),
        sum(bool(route.note) for route in plan.routes.values()),
    )


def default_suffix(source: Source, options: Options) -> str:
    """The input's own ending if pisr writes that, unless Matroska would hold more."""
    own = source.path.suffix.lower()
    if source.pipe or own not in VIDEO_WRITABLE or own == _ROOMIEST:
        return _ROOMIEST
    with open_reader(source) as reader:
        cost = _cost(reader, muxer_for(own), options)
        return (
            _ROOMIEST if any(cost) and _cost(reader, muxer_for(_ROOMIEST), options) < cost else own
        )
