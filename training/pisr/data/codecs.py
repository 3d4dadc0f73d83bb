"""Round trips of a grey or RGB image through lossy codecs, all with 4:2:0 chroma."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, get_args

import cv2
import numpy as np

from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import needs_extra

Codec = Literal["jpeg", "h264", "webp", "hevc", "vp9"]  # unfinished runs depend on the order
CODECS: tuple[Codec, ...] = get_args(Codec)
_STILL = {"jpeg": (".jpg", cv2.IMWRITE_JPEG_QUALITY), "webp": (".webp", cv2.IMWRITE_WEBP_QUALITY)}
_ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9"}
_MIN_HEVC_SIDE = 64


def is_video(codec: Codec) -> bool:
    return codec in _ENCODERS


def compress(image: Pixels, codec: Codec, level: int, earlier: Sequence[Pixels] = ()) -> Pixels:
    """`level` is a still codec's quality, or a video codec's quantizer.

    A video codec takes the `earlier` frames first, and predicts `image` from them.
    """
    if is_video(codec):
        return _last_frame([*earlier, image], codec, level)
    suffix, setting = _STILL[codec]
    if image.ndim == 2:
        encoded = cv2.imencode(suffix, image, [setting, level])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    encoded = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [setting, level])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def _options(codec: Codec, quantizer: int) -> dict[str, str]:
    if codec == "vp9":
        fixed = dict.fromkeys(("crf", "qmin", "qmax"), str(quantizer))
        return fixed | {"b": "0", "cpu-used": "5", "lag-in-frames": "0"}
    options = {"qp": str(quantizer), "preset": "veryfast"}
    if codec == "hevc":
        options["x265-params"] = "log-level=none:pools=none:frame-threads=1"
    return options


def _last_frame(frames: Sequence[Pixels], codec: Codec, quantizer: int) -> Pixels:
    with needs_extra("video", f"{codec} compression"):
        import av

    height, width = frames[0].shape[:2]
    least = _MIN_HEVC_SIDE if codec == "hevc" else 0
    layout = "gray" if frames[0].ndim == 2 else "rgb24"
    encoder = av.CodecContext.create(_ENCODERS[codec], "w")
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = (max(side + side % 2, least) for side in (height, width))
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.options = {**_options(codec, quantizer)}
    encoder.thread_count = decoder.thread_count = 1
    padding = 0, encoder.height - height, 0, encoder.width - width
    bicubic = av.video.reformatter.Interpolation.BICUBIC
    packets = []
    for index, image in enumerate(frames):
        padded: Pixels = np.asarray(cv2.copyMakeBorder(image, *padding, cv2.BORDER_REPLICATE))
        frame = av.VideoFrame.from_ndarray(padded, layout)
        frame = frame.reformat(format="yuv420p", interpolation=bicubic)
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    *_, last = (frame for packet in [*packets, None] for frame in decoder.decode(packet))
    flags = av.video.reformatter.Interpolation
    exact = flags.BILINEAR | flags.ACCURATE_RND | flags.FULL_CHR_H_INT
    decoded = last.to_ndarray(format=layout, interpolation=exact if layout == "rgb24" else None)
    return np.ascontiguousarray(decoded[:height, :width], np.uint8)
