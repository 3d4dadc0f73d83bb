"""Frames in each layout, and what Python makes of them."""

import functools

import numpy as np
from embedding.drivers import packed
from support import noise

from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file

LAYOUTS = ["RGB", "RGBA", "I420", "NV12", "NV21"]  # those that both libraries take
SUBSAMPLING = {"I422": (1, 2), "I444": (1, 1)}


def kind_of(layout):
    return "rgb" if layout.startswith("RGB") else "luma"


def file_for(name, layout):
    return bundled_file(name, kind_of(layout))


def noisy_frame(layout, width, height, seed=0):
    """Noise in every plane. Alpha also has invisible, faint and opaque areas."""
    if layout == "RGBA":
        rgba = noise(height, width, 4, seed=seed)
        rows, columns = np.ogrid[:height, :width]
        patch = noise(height // 13 + 1, width // 17 + 1, seed=seed)[rows // 13, columns // 17] % 4
        rgba[..., 3] = np.choose(patch, [0, rgba[..., 3] // 8, rgba[..., 3], 255])
        return [rgba]
    if layout in ("RGB", "GREY"):
        return [noise(height, width, *[3] * (layout == "RGB"), seed=seed)]
    down, across = SUBSAMPLING.get(layout, (2, 2))
    shape = -(-height // down), -(-width // across)
    chroma = [(*shape, 2)] if layout.startswith("NV") else [shape, shape]
    return [noise(*s, seed=seed + i) for i, s in enumerate([(height, width), *chroma])]


@functools.cache
def upscaler(model, strength):
    return Upscaler(model, 1, strength=strength)


def from_python(model, frame, size=None, strength=1, **options):
    """The result's packed bytes."""
    upscale = upscaler(model, strength)
    if len(frame) == 1:
        return upscale(frame[0], size=size).ravel()
    return packed(upscale.frame(frame, size=size, **options))
