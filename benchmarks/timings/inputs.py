"""Images and video to time, made from scikit-image's public-domain photos."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image
from skimage import data

from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels

_ASTRONAUT = data.astronaut()


def photo(width: int, height: int) -> Pixels:
    return np.ascontiguousarray(crop_or_pad(_ASTRONAUT, height, width))


def cut_out(width: int, height: int) -> Pixels:
    """A photo inside a soft-edged ellipse."""
    axes = width // 2, height // 2
    alpha = cv2.ellipse(np.zeros((height, width), np.uint8), axes, axes, 0, 0, 360, (255,), -1)
    return np.dstack([photo(width, height), cv2.blur(alpha, (3, 3))]).astype(np.uint8)


def i420(image: Pixels) -> tuple[Pixels, ...]:
    y, u, v = np.moveaxis(cv2.cvtColor(image, cv2.COLOR_RGB2YUV), 2, 0)
    return y.copy(), u[::2, ::2].copy(), v[::2, ::2].copy()


def desktop(frames: int) -> list[Pixels]:
    """A still 720p screen, on which a pointer and a clock move."""
    screens = [photo(1280, 720) for _ in range(frames)]
    for number, screen in enumerate(screens):
        x, y = 300 + 17 * number, 200 + 11 * number
        cv2.fillPoly(screen, [np.array([(x, y), (x, y + 24), (x + 16, y + 17)])], (255,) * 3)
        cv2.putText(screen, f"12:00:{number:02}", (1180, 710), 0, 0.5, (0, 0, 0))
    return screens


def pan(frames: int) -> list[Pixels]:
    """720p frames in which everything moves."""
    scene = photo(1280 + 3 * frames, 720)
    return [scene[:, 3 * number :][:, :1280].copy() for number in range(frames)]


def letterboxed(images: list[Pixels]) -> list[Pixels]:
    """With the black bars of a film."""
    return [np.pad(image[92:-92], ((92, 92), (0, 0), (0, 0))) for image in images]


def write_thumbnails(folder: Path, count: int) -> Path:
    """JPEGs that each have another size."""
    folder.mkdir()
    for number in range(count):
        Image.fromarray(photo(96 + number % 61, 96 + number % 37)).save(folder / f"{number}.jpg")
    return folder


def slow_pan(width: int, height: int, frames: int) -> Iterator[Pixels]:
    scene = photo(width + 200, height)
    for number in range(frames):
        yield np.ascontiguousarray(scene[:, abs(number % 400 - 200) :][:, :width])


def write_video(path: Path, images: Iterable[Pixels]) -> Path:
    with av.open(path, "w") as output:
        stream = output.add_stream("h264", 30, {"preset": "ultrafast"})
        for number, image in enumerate(images):
            if not number:
                stream.height, stream.width = image.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        output.mux(stream.encode(None))
    return path
