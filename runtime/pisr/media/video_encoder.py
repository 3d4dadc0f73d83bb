"""Set up an encoder that keeps what the first frame of a video says about itself."""

import re
import struct
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from pisr.media.options import ENCODERS, Options
from pisr.runtime.chroma import COSITED, Siting
from pisr.runtime.errors import PisrError

# Each codec's default CRF, at which its loss is hard to see, and its other settings.
_SETTINGS: dict[str, tuple[int, dict[str, str]]] = {
    "h264": (18, {"preset": "veryfast"}),
    "hevc": (20, {"preset": "superfast"}),
    "av1": (26, {"preset": "10"}),
    "vp9": (24, {"deadline": "realtime", "cpu-used": "6", "row-mt": "1"}),
    "ffv1": (0, {}),
}
_UNSPECIFIED, _RGB = 2, 0
_BT709, _BT470BG, _SMPTE170M = 1, 5, 6


def choose_codec(target: Path, first: av.VideoFrame, options: Options) -> str:
    if options.codec:
        return options.codec
    if target.suffix.lower() == ".webm":
        return "vp9"
    return "hevc" if first.format.components[0].bits > 8 else "h264"  # what devices can decode


def choose_format(codec: str, first: av.VideoFrame, scale: int, notes: list[str]) -> av.VideoFormat:
    """The planar YUV format that is nearest to the input's and that the encoder takes."""
    source, bits = first.format, first.format.components[0].bits
    halved = source.chroma_width(4) < 4, source.chroma_height(4) < 4
    layout = {(True, True): "420", (False, False): "444"}.get(halved, "422")
    if len(source.components) < 3 and not source.has_palette:
        layout = "420"
    odd = (first.width * scale) % 2 or (first.height * scale) % 2
    if odd and layout != "444" and codec in ("h264", "hevc"):
        layout = "444"
        notes.append(f"{codec} needs 4:4:4 chroma for an odd size")
    if any(component.is_alpha for component in source.components):
        notes.append("transparency is lost")
    offered = {known.name for known in av.Codec(ENCODERS[codec], "w").video_formats or ()}
    depths = [f"{bits}le", "10le"] if bits > 8 else [""]
    wanted = [f"yuv{chroma}p{depth}" for chroma in (layout, "420") for depth in depths]
    name = next(name for name in wanted if name in offered)
    if name != wanted[0]:
        notes.append(f"{codec} takes it as {name}")
    return av.VideoFormat(name)


def siting_of(frame: av.VideoFrame) -> Siting:
    """PyAV has no attribute for chroma siting, but FFmpeg's showinfo filter logs it."""
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("showinfo", "checksum=0"), graph.add("buffersink"))
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as lines:
            graph.vpush(frame)
            graph.vpull()
    finally:
        av.logging.set_level(level)
    found = re.findall(r" cl:(\w+)", "".join(message for _, _, message in lines))
    return next((siting for siting in COSITED if siting in found), "left")


def _hdr_parameters(codec: str, first: av.VideoFrame, notes: list[str]) -> list[str]:
    """HDR10's mastering display and light levels, in the encoder's own spelling."""
    display = first.side_data.get("MASTERING_DISPLAY_METADATA")
    light = first.side_data.get("CONTENT_LIGHT_LEVEL")
    keys = {
        "h264": ("mastering-display", "cll"),
        "hevc": ("master-display", "max-cll"),
        "av1": ("mastering-display", "content-light"),
    }.get(codec)
    if keys is None:
        notes.extend([f"{codec} loses the HDR mastering data"] if display or light else [])
        return []
    parameters = []
    if display:
        ratios = [n / (d or 1) for n, d in struct.iter_unpack("2i", bytes(display)[:80])]
        units = [50_000] * 8 + [10_000] * 2
        counts = [round(ratio * unit) for ratio, unit in zip(ratios, units, strict=True)]
        form = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})"
        parameters.append(f"{keys[0]}=" + form.format(*(ratios if codec == "av1" else counts)))
    if light:
        parameters.append("{}={},{}".format(keys[1], *struct.unpack_from("2I", bytes(light))))
    return parameters


def _tag_colour(stream: VideoStream, first: av.VideoFrame) -> None:
    """Copy the tags. Where there are none, state what players assume at the input's size."""
    context, standard = stream.codec_context, first.width < 1280 and first.height < 720
    assumed = (_BT470BG if first.height == 576 else _SMPTE170M) if standard else _BT709
    from_rgb = first.format.is_rgb or first.format.has_palette or first.colorspace == _RGB
    matrix = assumed if first.colorspace == _UNSPECIFIED else first.colorspace
    context.colorspace = _BT709 if from_rgb else matrix
    context.color_range = 1 if from_rgb else first.color_range or 1
    context.color_primaries = (
        assumed if first.color_primaries == _UNSPECIFIED else first.color_primaries
    )
    context.color_trc = _BT709 if first.color_trc == _UNSPECIFIED else first.color_trc


def add_encoder(
    output: OutputContainer,
    source: VideoStream,
    first: av.VideoFrame,
    target: Path,
    scale: int,
    options: Options,
    notes: list[str],
) -> tuple[VideoStream, Siting]:
    codec = choose_codec(target, first, options)
    try:
        stream = output.add_stream(ENCODERS[codec], source.average_rate or source.guessed_rate)
    except ValueError as error:
        raise PisrError(f"{target} cannot hold {codec}; name it .mkv, or change --codec") from error
    assert isinstance(stream, VideoStream)
    context, siting = stream.codec_context, siting_of(first)
    context.width, context.height = first.width * scale, first.height * scale
    context.pix_fmt = choose_format(codec, first, scale, notes).name
    assert source.time_base is not None
    context.time_base = stream.time_base = source.time_base
    context.thread_type = "AUTO"
    if source.sample_aspect_ratio:
        context.sample_aspect_ratio = source.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        stream.set_display_matrix(struct.unpack("9i", bytes(matrix)))
    _tag_colour(stream, first)

    crf, settings = _SETTINGS[codec]
    context.options = settings | {"chroma_sample_location": siting}
    if codec != "ffv1":
        context.options["crf"] = str(crf if options.crf is None else options.crf)
        notes.extend([f"lossy {codec} at CRF {crf}"] if options.crf is None else [])
    if codec == "hevc" and target.suffix.lower() != ".mkv":
        context.codec_tag = "hvc1"  # the only tag that Apple's players take
    quiet = ["log-level=none"] if codec == "hevc" else []
    if parameters := quiet + _hdr_parameters(codec, first, notes):
        context.options[f"{ENCODERS[codec].removeprefix('lib')}-params"] = ":".join(parameters)
    return stream, siting
