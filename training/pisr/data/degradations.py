"""Ways to make a low-resolution picture: downscalers, blur, noise and compression."""

from collections.abc import Callable
from fractions import Fraction

import cv2
import numpy as np
from PIL import Image

from pisr.data.resize import bicubic, to_pixels
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import needs_extra

Resize = Callable[[Pixels, int, int], Pixels]


def _opencv(interpolation: int) -> Resize:
    return lambda image, height, width: np.asarray(
        cv2.resize(image, (width, height), interpolation=interpolation)
    )


def _pillow(resample: Image.Resampling) -> Resize:
    return lambda image, height, width: np.array(
        Image.fromarray(image).resize((width, height), resample)
    )


RESIZERS: dict[str, Resize] = {
    "bicubic": bicubic,
    "area": _opencv(cv2.INTER_AREA),
    "aliased": _opencv(cv2.INTER_CUBIC),
    "lanczos": _pillow(Image.Resampling.LANCZOS),
    "bilinear": _pillow(Image.Resampling.BILINEAR),
}
_DOWNSCALER_SHARES = {
    "bicubic": 0.52,
    "area": 0.22,
    "aliased": 0.16,
    "lanczos": 0.06,
    "bilinear": 0.04,
}


def shrink(image: Pixels, scale: int, downscaler: str = "bicubic") -> Pixels:
    """Shrink a picture whose sides are multiples of `scale`."""
    return RESIZERS[downscaler](image, image.shape[0] // scale, image.shape[1] // scale)


def jpeg(image: Pixels, quality: int) -> Pixels:
    """A grey or RGB picture after JPEG with 4:2:0 chroma."""
    swap = slice(None, None, -1 if image.ndim == 3 else 1)  # OpenCV's codecs take BGR
    _, encoded = cv2.imencode(".jpg", image[..., swap], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.ascontiguousarray(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))[..., swap])


def h264(image: Pixels, quantizer: int) -> Pixels:
    """A grey or RGB picture after becoming one H.264 frame."""
    with needs_extra("video", "H.264 compression"):
        import av

    height, width = image.shape[:2]
    even: Pixels = np.asarray(
        cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    )
    layout = "gray" if image.ndim == 2 else "rgb24"
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = even.shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.options = {"qp": str(quantizer), "preset": "veryfast"}
    encoder.thread_count = decoder.thread_count = 1
    exact = av.video.reformatter.Interpolation.BICUBIC
    frame = av.VideoFrame.from_ndarray(even, layout).reformat(format="yuv420p", interpolation=exact)
    packets = [*encoder.encode(frame), *encoder.encode(None), None]
    (decoded,) = (frame for packet in packets for frame in decoder.decode(packet))
    return np.ascontiguousarray(decoded.to_ndarray(format=layout)[:height, :width], np.uint8)


# The fixed degradations that models are scored on.
NAMED: dict[str, Callable[[Pixels, int], Pixels]] = {
    "bicubic": shrink,
    "area": lambda image, scale: shrink(image, scale, "area"),
    "aliased": lambda image, scale: shrink(image, scale, "aliased"),
    "jpeg90": lambda image, scale: jpeg(shrink(image, scale), 90),
    "jpeg60": lambda image, scale: jpeg(shrink(image, scale), 60),
    "h264": lambda image, scale: h264(shrink(image, scale), 27),
}


def mixed(image: Pixels, scale: int, rng: np.random.Generator) -> Pixels:
    """One random draw from what happens to real pictures on the way to being small."""
    if rng.random() < 0.05:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.15, 0.35) * scale))
    choice = rng.multinomial(1, list(_DOWNSCALER_SHARES.values())).argmax()
    image = shrink(image, scale, list(_DOWNSCALER_SHARES)[choice])
    if rng.random() < 0.05:
        image = to_pixels(image + rng.normal(0, rng.uniform(0.5, 3), image.shape))
    codec = rng.random()
    if codec < 0.33:
        return jpeg(image, int(rng.integers(40, 98)))
    if codec < 0.40:
        return h264(image, int(rng.integers(20, 35)))
    return image
