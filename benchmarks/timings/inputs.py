"""Pictures and video to time, made from scikit-image's public-domain photos."""

from pathlib import Path

import av
import cv2
import numpy as np
from skimage import data

from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels


def photo(width: int, height: int) -> Pixels:
    return np.ascontiguousarray(crop_or_pad(data.astronaut(), height, width))


def cut_out(width: int, height: int) -> Pixels:
    """A photo inside a soft-edged ellipse."""
    axes = width // 2, height // 2
    alpha = cv2.ellipse(np.zeros((height, width), np.uint8), axes, axes, 0, 0, 360, (255,), -1)
    return np.dstack([photo(width, height), cv2.blur(alpha, (3, 3))]).astype(np.uint8)


def write_video(path: Path, width: int, height: int, frames: int) -> Path:
    """A slow pan."""
    scene = photo(width + 200, height)
    with av.open(path, "w") as output:
        stream = output.add_stream("h264", 30, {"preset": "ultrafast"}, width=width, height=height)
        for number in range(frames):
            left = abs(number % 400 - 200)
            view = np.ascontiguousarray(scene[:, left : left + width])
            output.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        output.mux(stream.encode(None))
    return path
