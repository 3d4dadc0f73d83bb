"""docs/pixels.md as plain, slow code on whole 8-bit images. It shares nothing with the runtime.

`image` and `frame` give the bytes that Python, C and Java must give.
"""

import json
import re
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from support import stock

COSITED = {"left": (False, True), "center": (False, False), "topleft": (True, True)}


def cubic(t):
    if t < 256:
        return 3 * t**3 - 1280 * t**2 + 2 * 256**3
    return -(t**3) + 1280 * t**2 - 524288 * t + 4 * 256**3 if t < 512 else 0


def weights(i, n, m, phase=128, narrow=False):
    """{tap: weight} for output sample i."""
    centre = (2 * (256 * i + phase) * n + m) // (2 * m) - phase
    unit = max(256, 512 * n // (3 * m) if narrow else 256 * n // m)
    taps = range((centre - 2 * unit) // 256, (centre + 2 * unit) // 256 + 1)
    sums = [0, *accumulate(cubic(256 * abs(256 * j - centre) // unit) for j in taps)]
    levels = [(8192 * (x + sums[-1]) + sums[-1]) // (2 * sums[-1]) for x in sums]
    return {j: after - before for j, (before, after) in zip(taps, pairwise(levels), strict=True)}


def resample(samples, shape, ratios=None, phases=(128, 128), peak=255, **filter_):
    """To `shape`, (height, width). `ratios` is each axis's (n, m), if not the arrays' own."""
    ratios = ratios or list(zip(samples.shape, shape, strict=False))
    samples = samples.astype(np.int64)
    for count, (n, m), phase in zip(shape, ratios, phases, strict=True):
        lines = []
        for i in range(count):
            taps = weights(i, n, m, phase=phase, **filter_).items()
            total = sum(weight * samples[min(max(j, 0), len(samples) - 1)] for j, weight in taps)
            lines.append(np.clip((total + 2048) >> 12, 0, peak))
        samples = np.swapaxes(lines, 0, 1)
    return samples


def _squares(values, radius):
    """The square round each pixel, on two new last axes, with zeros beyond the edges."""
    padded = np.pad(values, [(radius, radius)] * 2 + [(0, 0)] * (values.ndim - 2))
    return np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2, (0, 1))


def fill_hidden(rgba):
    colour, alpha = rgba[..., :3].astype(np.int64), rgba[..., 3:].astype(np.int64)
    shown = alpha > _squares(alpha, 1).max((-2, -1)) // 8
    filled = np.zeros_like(colour)
    for radius in (5, 1):
        count, total = (_squares(x, radius).sum((-2, -1)) for x in (shown, colour * shown))
        filled = np.where(count > 0, (2 * total + count) // np.maximum(2 * count, 1), filled)
    return np.where(shown, colour, filled).astype(np.uint8)


def _metadata(path):
    return json.loads(re.search(rb'\{"pisr_crc32".*?\}', Path(path).read_bytes())[0])


def _network(path, pixels):
    info, (height, width) = _metadata(path), pixels.shape[:2]
    padding = [(0, -side % info.get("alignment", 1)) for side in (height, width)]
    padded = np.pad(pixels, padding + [(0, 0)] * (pixels.ndim - 2), "edge")
    return stock(path, padded)[: height * info["scale"], : width * info["scale"]].astype(np.int64)


def image(path, pixels, size=None, strength=1.0):
    """Grey (H, W) through a luma .tflite file, or RGB or RGBA through an RGB one.

    `size` is (width, height).
    """
    h, w = pixels.shape[:2]
    width, height = size or (w * _metadata(path)["scale"], h * _metadata(path)["scale"])
    shape, s = (height, width), int(strength * 256 + 0.5)
    grows = (width > w or height > h) and 2 * width >= w and 2 * height >= h
    if pixels.shape[2:] == (4,) and grows:
        alpha = resample(pixels[..., 3], shape)
        result = np.dstack([image(path, fill_hidden(pixels), (width, height), strength), alpha])
    elif pixels.shape[2:] == (4,):
        opaque = np.dstack([pixels[..., :3], np.full((h, w), 255)]).astype(np.int64)
        colour, a = np.split(resample(opaque * pixels[..., 3:], shape, peak=65025), [3], 2)
        colour = np.minimum(255, (255 * colour + a // 2) // np.maximum(a, 1))
        result = np.dstack([colour, (a + 127) // 255])
    elif grows and s:
        net = _network(path, pixels)
        if s != 256:
            base = resample(pixels, net.shape[:2])
            net = np.clip((net * s + base * (256 - s) + 128) >> 8, 0, 255)
        result = resample(net, shape, narrow=True)
    else:
        result = resample(pixels, shape)
    return result.astype(np.uint8)


def frame(path, planes, size=None, strength=1.0, siting="left"):
    """(y, u, v) or (y, uv), with chroma halved both ways, through a luma .tflite file."""
    y = image(path, planes[0], size, strength)
    shape = [(side + 1) // 2 for side in y.shape]
    ratios = list(zip(planes[0].shape, y.shape, strict=True))
    phases = [64 if cosited else 128 for cosited in COSITED[siting]]
    return y, *(resample(plane, shape, ratios, phases).astype(np.uint8) for plane in planes[1:])
