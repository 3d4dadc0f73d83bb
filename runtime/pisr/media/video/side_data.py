"""The data that rides with a video stream: HDR, captions, 3D and 360-degree layouts."""

import struct

import av
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition
from av.video.stream import VideoStream

CAPTIONS, DOLBY_VISION, HDR10_PLUS = "captions", "Dolby Vision data", "HDR10+ data"
MASTERING, LIGHT_LEVELS, ROTATION = "HDR mastering data", "HDR light levels", "rotation"

# Side data of frames, by the user's name for it.
IN_FRAMES = {
    SideData.A53_CC: CAPTIONS,
    SideData.DOVI_METADATA: DOLBY_VISION,
    SideData.DYNAMIC_HDR_PLUS: HDR10_PLUS,
    SideData.DYNAMIC_HDR_VIVID: "HDR Vivid data",
    SideData.MASTERING_DISPLAY_METADATA: MASTERING,
    SideData.CONTENT_LIGHT_LEVEL: LIGHT_LEVELS,
}
CHANGING = {SideData.A53_CC, SideData.DOVI_METADATA}  # encoders read these from every frame
# Side data of streams that is out of date in the output, or is written another way.
_REWRITTEN = ("cpb_properties", "display_matrix", "dovi_conf", "frame_cropping", "hevc_conf")
_IN_STREAMS = {
    "ambient_viewing_environment": "ambient light data",
    "content_light_level": LIGHT_LEVELS,
    "icc_profile": "ICC profile",
    "mastering_display_metadata": MASTERING,
    "spherical": "360-degree projection",
    "stereo_3d": "3D layout",
}


def has_layers(stream: VideoStream) -> bool:
    """As in spatial video, whose second view is not decoded."""
    return bool(stream.disposition & Disposition.multilayer)


def stream_kinds(stream: VideoStream) -> set[str]:
    """What the container states of the stream."""
    data = stream.codec_context.coded_side_data
    flat = not any(data.get("stereo_3d", b"")[:4]) or has_layers(stream)  # as it is decoded
    return {
        _IN_STREAMS.get(name, name.replace("_", " "))
        for name in data
        if name not in _REWRITTEN and not (name == "stereo_3d" and flat)
    }


def frame_kinds(frame: av.VideoFrame) -> set[str]:
    return {IN_FRAMES[kind] for kind in frame.side_data if kind in IN_FRAMES}


def copy_stream_data(source: VideoStream, target: VideoStream) -> None:
    """PyAV copies side data only with all other parameters, so the codecs must be the same."""
    removed = "+".join(_REWRITTEN).replace("display_matrix", "displaymatrix")
    removed += "+stereo3d" * has_layers(source)
    av.BitStreamFilterContext(f"side_data=remove={removed}", source, target)
    encoder = target.codec_context
    encoder.extradata, encoder.profile, encoder.level, encoder.codec_tag = None, None, -99, "\0" * 4
    encoder.bit_rate = encoder.bits_per_raw_sample = encoder.field_order = 0


def dolby_vision_profile(stream: VideoStream) -> int | None:
    data = stream.codec_context.coded_side_data.get("dovi_conf")
    return data[2] if data else None


def hdr_parameters(frame: av.VideoFrame, keys: tuple[str, str], as_counts: bool) -> list[str]:
    """HDR10's mastering display and light levels, under an encoder's own two `keys`."""
    parameters = []
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        ratios = [n / (d or 1) for n, d in struct.iter_unpack("2i", bytes(display)[:80])]
        units = [50_000] * 8 + [10_000] * 2
        counts = [round(ratio * unit) for ratio, unit in zip(ratios, units, strict=True)]
        form = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})"
        parameters.append(f"{keys[0]}=" + form.format(*(counts if as_counts else ratios)))
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        parameters.append("{}={},{}".format(keys[1], *struct.unpack_from("2I", bytes(light))))
    return parameters
