"""Ways to make a low-resolution image: downscalers, blur, noise and compression."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

from pisr.data import codecs
from pisr.data.codecs import CODECS, Codec
from pisr.data.resize import bicubic, to_pixels
from pisr.runtime.arrays import Pixels
from pisr.runtime.errors import PisrError

if TYPE_CHECKING:  # pisr-bench uses this module without pydantic
    from pisr.data.settings import Mix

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
    "pillow-bicubic": _pillow(Image.Resampling.BICUBIC),  # MATLAB's kernel, ten times as fast
    "bilinear": _pillow(Image.Resampling.BILINEAR),
}
_MAX_LEVELS: dict[Codec, int] = {"jpeg": 100, "webp": 100, "h264": 51, "hevc": 51, "vp9": 63}


def shrink(image: Pixels, scale: int, downscaler: str = "bicubic") -> Pixels:
    """Shrink an image whose sides are multiples of `scale`."""
    return RESIZERS[downscaler](image, image.shape[0] // scale, image.shape[1] // scale)


def named(name: str) -> Callable[[Pixels, int], Pixels]:
    """A fixed degradation to score on, as a function of an image and the scale.

    `name` is a downscaler, or a codec and its level after a bicubic shrink: jpeg30, h264-27.
    """
    if name in RESIZERS:
        return lambda image, scale: shrink(image, scale, name)
    for codec, highest in _MAX_LEVELS.items():
        match = re.fullmatch(rf"{codec}-?(\d{{1,3}})", "h264-27" if name == "h264" else name)
        if match and 1 <= int(match[1]) <= highest:
            level = int(match[1])
            return lambda image, scale: codecs.compress(shrink(image, scale), codec, level)
    choices = [*RESIZERS, *(f"{codec}-N (1 to {n})" for codec, n in _MAX_LEVELS.items())]
    raise PisrError(f"{name} is not a degradation; choose from {', '.join(choices)}")


def _earlier_frames(image: Pixels, count: int, rng: np.random.Generator) -> list[Pixels]:
    """Frames of a camera that pans, zooms and turns its way to `image`."""
    height, width = image.shape[:2]
    pan, degrees, zoom = rng.normal(0, 1.5, 2), rng.normal(0, 0.4), rng.normal(0, 0.008)
    frames = []
    for age in range(count, 0, -1):
        view = cv2.getRotationMatrix2D((width / 2, height / 2), age * degrees, 1 + age * zoom)
        view[:, 2] = view[:, 2] + age * pan
        moved = cv2.warpAffine(
            image, view, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        frames.append(np.asarray(moved, np.uint8))
    return frames


def _compressed(image: Pixels, mix: "Mix", rng: np.random.Generator) -> tuple[Pixels, Codec | None]:
    draw = rng.random()
    for codec in CODECS:
        setting = getattr(mix, codec)
        if (draw := draw - setting.share) < 0:
            level = int(rng.integers(setting.range[0], setting.range[1] + 1))
            earlier = []
            if codecs.is_video(codec) and mix.frames > 1:
                earlier = _earlier_frames(image, int(rng.integers(mix.frames)), rng)
            return codecs.compress(image, codec, level, earlier), codec
    return image, None


def mixed(
    image: Pixels, scale: int, mix: "Mix", rng: np.random.Generator
) -> tuple[Pixels, Codec | None]:
    """One random draw from `mix`, and the codec that was applied last."""
    if rng.random() < mix.blur.share:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(*mix.blur.range) * scale))
    shares = np.array(list(mix.downscalers.values()))
    choice = rng.multinomial(1, shares / shares.sum()).argmax()
    image = shrink(image, scale, list(mix.downscalers)[choice])
    if rng.random() < mix.noise.share:
        image = to_pixels(image + rng.normal(0, rng.uniform(*mix.noise.range), image.shape))
    if mix.twice_share and rng.random() < mix.twice_share:
        # The first codec's blocks lie elsewhere, as they do after a crop.
        top, left = rng.integers(8, size=2).tolist()
        moved = np.pad(image, [(top, 0), (left, 0), (0, 0)][: image.ndim], "symmetric")
        image = np.ascontiguousarray(_compressed(moved, mix, rng)[0][top:, left:])
    return _compressed(image, mix, rng)
