"""Judge how heavily a video is compressed, from a few of its frames.

Each codec's measure is turned into the mean H.264 quantiser (QP) that does as much damage.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from pathlib import Path
from statistics import fmean

import av
from av.sidedata.encparams import VideoEncParamsType
from av.video.stream import VideoStream

from pisr.media.source import Source
from pisr.media.video.decoding import new_decoder
from pisr.media.video.logs import MUTED
from pisr.media.video.opening import open_input
from pisr.media.video.reader import HEAD_FRAMES, Reader, open_reader
from pisr.media.video.timeline import Packet
from pisr.runtime.catalog import Level

# From these QPs up, a video is moderately and heavily compressed.
_MEDIUM_QP, _HEAVY_QP = 25, 38
_DEBLOCKED = {"av1", "h264", "hevc", "vp8", "vp9", "vvc"}  # older codecs leave blocks, as JPEG does
_QP_OVER_CRF = 4.5  # in x264
_LONG_S = 30  # a longer file is judged at its middle, since many open with black or a title
# The header field that holds a frame's quantiser, and the offset and slope that make it a QP.
_IN_HEADERS = {
    "av1": ("base_q_idx", 16, 0.092),
    "hevc": ("slice_qp_delta", 26 - 3.5, 1),
    "vp8": ("base_qindex", 18, 0.4),
    "vp9": ("base_q_idx", 16, 0.1),
}
# The bits a pixel at QP 25, for codecs that state no quantiser.
_MJPEG_BITS, _OTHER_BITS = 2.0, 0.35


def _x264_qp(packets: Sequence[Packet]) -> float | None:
    """x264 writes its settings into the first frame."""
    found = re.search(rb"x264 - core [ -~]* crf=(\d+\.\d)", bytes(packets[0]))
    return float(found[1]) + _QP_OVER_CRF if found else None


def _header_qp(stream: VideoStream, packets: Sequence[Packet]) -> float | None:
    """These decoders export no quantiser, but FFmpeg's trace_headers filter logs it."""
    field, offset, slope = _IN_HEADERS[stream.codec_context.codec.canonical_name]
    with av.logging.Capture() as lines, suppress(av.FFmpegError):
        tracer = av.BitStreamFilterContext("trace_headers", stream)
        for packet in packets:
            tracer.filter(av.Packet(bytes(packet)))  # a filter empties the packet that it is given
    log = "".join(message for _, _, message in lines)
    values = [int(value) for value in re.findall(rf" {field} .*= (-?\d+)", log)]
    base = re.search(r" init_qp_minus26 .*= (-?\d+)", log)
    return offset + slope * (fmean(values) + int(base[1] if base else 0)) if values else None


def _decoded_qp(stream: VideoStream, packets: Sequence[Packet]) -> float | None:
    """H.264 and the MPEG and H.263 family give each block's quantiser."""
    decoder, qps = new_decoder(stream, stream.name), []
    decoder.options = {**MUTED, "export_side_data": "venc_params", "skip_loop_filter": "all"}
    with suppress(av.FFmpegError):
        for frame in (frame for packet in [*packets, None] for frame in decoder.decode(packet)):
            if (blocks := frame.side_data.get("VIDEO_ENC_PARAMS")) is None:
                break
            mean = float(blocks.qp_map().mean())
            if blocks.codec_type == VideoEncParamsType.H264:
                qps.append(mean - 6 * (frame.format.components[0].bits - 8))
            else:  # a step size, which doubles every 6 QP
                qps.append(9 + 6 * math.log2(max(mean, 1)))
    return fmean(qps) if qps else None


def _size_qp(stream: VideoStream, packets: Sequence[Packet]) -> float:
    """Six more QP roughly halve the size."""
    pixels = max(stream.codec_context.width * stream.codec_context.height, 1)
    bits = 8 * fmean(packet.size for packet in packets) / pixels
    usual = _MJPEG_BITS if stream.name == "mjpeg" else _OTHER_BITS
    return 25 + 6 * math.log2(usual / bits)


def _middle(reader: Reader) -> list[Packet]:
    """Packets from the middle of a long file, and none from a short one or a pipe."""
    length = reader.container.duration or 0
    if reader.source.pipe or length < _LONG_S * av.time_base:
        return []
    with open_input(reader.source.path, reader.source) as container, suppress(av.FFmpegError):
        container.seek((container.start_time or 0) + length // 2)
        packets = (p for p in container.demux(reader.videos[0].index) if p.size)
        return list(islice(dropwhile(lambda p: not p.is_keyframe, packets), HEAD_FRAMES))
    return []


def level_of(reader: Reader) -> Level:
    stream = reader.videos[0]
    codec, head = stream.codec_context.codec, reader.head[stream.index][:HEAD_FRAMES]
    if not codec.lossy or (codec.intra_only and codec.name != "mjpeg"):
        return "light"  # lossless and mastering codecs
    if (qp := _x264_qp(head)) is None:
        packets = _middle(reader) or head
        qp = (_header_qp if codec.canonical_name in _IN_HEADERS else _decoded_qp)(stream, packets)
        qp = _size_qp(stream, packets) if qp is None else qp
    if qp < _MEDIUM_QP:
        return "light"
    if qp >= _HEAVY_QP:
        return "heavy"
    return "video" if codec.canonical_name in _DEBLOCKED else "medium"


def video_level(path: Path) -> Level:
    with open_reader(Source(path)) as reader:
        return level_of(reader)
