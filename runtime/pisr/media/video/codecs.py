"""The video codecs that pisr writes, what each one holds, and which one a stream gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import av
from av.video.stream import VideoStream

from pisr.media.options import PRESETS
from pisr.media.video import side_data
from pisr.media.video.decoding import has_alpha
from pisr.media.video.side_data import CAPTIONS, DOLBY_VISION, LIGHT_LEVELS, MASTERING


@dataclass(frozen=True, kw_only=True)
class Codec:
    name: str
    encoder: str
    muxers: tuple[str, ...]
    alpha: bool = False
    holds: frozenset[str] = frozenset()  # kinds of side data, in the bitstream
    crf: int | None = None  # the default, at which the loss is hard to see
    preset: str = "veryfast"
    speed: tuple[str, Sequence[object]] = ("preset", PRESETS)  # its option, for each of PRESETS
    options: dict[str, str] = field(default_factory=dict)
    hdr_keys: tuple[str, str] | None = None

    def layout(self, source: av.VideoFormat, alpha: bool, odd: bool) -> av.VideoFormat:
        """The planar YUV format that is nearest to `source` and that the encoder takes."""
        chroma = "444" if odd and self.name in ("h264", "hevc") else subsampling(source)
        offered = {each.name for each in av.Codec(self.encoder, "w").video_formats or ()}
        known = (8, 10, 16) if alpha and self.alpha else (8, 10, 12, 16)  # to older decoders too
        depths = sorted(known, key=lambda n: (n < bits(source), abs(n - bits(source))))
        # VP9 with alpha is widely played only as 4:2:0.
        chromas = ["420"] if alpha and self.name == "vp9" else [chroma, "420", "422", "444"]
        names = (
            f"yuv{'a' * (alpha and self.alpha)}{chroma}p{f'{depth}le' * (depth > 8)}"
            for depth in depths
            for chroma in chromas
        )
        return av.VideoFormat(next(name for name in names if name in offered))


_MP4, _HDR10 = ("mp4", "mov", "matroska"), frozenset({MASTERING, LIGHT_LEVELS})
CODECS = {
    codec.name: codec
    for codec in (
        Codec(
            name="h264",
            encoder="libx264",
            muxers=(*_MP4, "3gp", "asf", "avi", "flv", "mpegts"),
            holds=_HDR10 | {CAPTIONS},
            crf=18,
            hdr_keys=("mastering-display", "cll"),
        ),
        Codec(
            name="hevc",
            encoder="libx265",
            muxers=(*_MP4, "mpegts"),
            holds=_HDR10 | {CAPTIONS, DOLBY_VISION},
            crf=20,
            preset="superfast",
            options={"a53cc": "1", "forced-idr": "1"},
            hdr_keys=("master-display", "max-cll"),
        ),
        Codec(
            name="vp9",
            encoder="libvpx-vp9",
            muxers=("mp4", "matroska", "webm"),
            alpha=True,
            crf=24,
            speed=("cpu-used", (8, 7, 6, 5, 5, 4, 2, 1, 0)),
            options={"row-mt": "1"},
        ),
        Codec(
            name="av1",
            encoder="libsvtav1",
            muxers=("mp4", "matroska", "webm"),
            holds=_HDR10 | {DOLBY_VISION},
            crf=26,
            speed=("preset", (12, 11, 10, 9, 8, 7, 5, 4, 2)),
            hdr_keys=("mastering-display", "content-light"),
        ),
        Codec(
            name="prores",
            encoder="prores_ks",
            muxers=("mov", "matroska"),
            alpha=True,
            speed=("", ()),
        ),
        Codec(
            name="ffv1",
            encoder="ffv1",
            muxers=(*_MP4, "asf", "avi"),
            alpha=True,
            speed=("coder", ["rice"] * 5 + ["range_tab"] * 4),
        ),
    )
}
# Of a muxer's defaults, the first that loses least is taken. Other muxers get H.264.
_DEFAULTS = {
    "mp4": ("h264", "hevc"),
    "mov": ("h264", "hevc", "prores"),
    "matroska": ("h264", "hevc", "vp9", "ffv1"),
    "webm": ("vp9", "av1"),
    "mpegts": ("h264", "hevc"),
}


def bits(layout: av.VideoFormat) -> int:
    return min(max(layout.components[0].bits, 8), 16)


def subsampling(layout: av.VideoFormat) -> str:
    if len(layout.components) < 3 and not layout.has_palette:
        return "420"  # grey
    if layout.chroma_width(4) == 4:
        return "444"
    return "420" if layout.chroma_height(4) < 4 else "422"


def keeps_alpha(codec: Codec, muxer: str) -> bool:
    return codec.alpha and (codec.name, muxer) != ("vp9", "mp4")


def is_own(codec: Codec, stream: VideoStream) -> bool:
    return codec.name == stream.codec_context.codec.canonical_name


def choose_codec(stream: VideoStream, muxer: str, named: str | None) -> Codec:
    if named:
        return CODECS[named]
    source, alpha = stream.codec_context.format or av.VideoFormat("yuv420p"), has_alpha(stream)
    layouts = side_data.stream_kinds(stream) - _HDR10  # kept only by the stream's own codec

    def losses(codec: Codec) -> tuple[bool, ...]:
        # Few devices decode H.264 at more than 8 bits.
        depth = 8 if codec.name == "h264" else bits(codec.layout(source, alpha, odd=False))
        return (
            alpha and not keeps_alpha(codec, muxer),
            depth < bits(source),
            bool(layouts) and not is_own(codec, stream),
        )

    own = [c for c in CODECS.values() if layouts and is_own(c, stream) and muxer in c.muxers]
    return min([*(CODECS[name] for name in _DEFAULTS.get(muxer, ["h264"])), *own], key=losses)
