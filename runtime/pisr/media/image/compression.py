"""How compressed an image is, as the quality of a JPEG with as much damage."""

from functools import cache

import numpy as np

from pisr.media.image.page import Page
from pisr.media.image.pixels import to_8_bits, to_colour, to_vips
from pisr.runtime.catalog import Level

# Input as damaged as a JPEG of this quality, or more, is heavily or moderately compressed.
_HEAVY_QUALITY, _MEDIUM_QUALITY = 47, 80
# The JPEG standard's luma steps for the 15 lowest frequencies, in the order of a file's table.
# Encoders differ most on the higher ones, which hold little of an image.
_STANDARD_STEPS = (16, 11, 12, 14, 12, 10, 16, 14, 13, 14, 18, 17, 16, 19, 24)
# WebP, AVIF and HEIC are judged by their size, as a share of that of their own pixels in a WebP of
# quality 75. These are the shares of WebP at quality 0, 25, 50, 75, 82 and 95, measured on photos
# and screenshots, and the JPEG qualities that need as much mending.
_SIZE_SHARES, _QUALITIES = (0.25, 0.67, 0.84, 1.0, 1.2, 2.2), (5, 47, 60, 76, 80, 96)
_SAMPLE_PIXELS, _BAND_ROWS = 200_000, 32


@cache
def _quality_of_steps(total: int) -> int:
    def steps(quality: int) -> int:
        percent = 5000 // quality if quality < 50 else 200 - 2 * quality  # libjpeg's rule
        return sum(min(max((step * percent + 50) // 100, 1), 255) for step in _STANDARD_STEPS)

    return min(range(1, 101), key=lambda quality: abs(steps(quality) - total))


def table_quality(segment: bytes) -> int:
    """From the first table of a JPEG's DQT segment, which is the luma's."""
    steps = np.frombuffer(segment, ">u2" if segment[0] >> 4 else "u1", len(_STANDARD_STEPS), 1)
    return _quality_of_steps(int(steps.sum()))


def equivalent_quality(page: Page) -> float | None:
    """Of a decoded page. None if it is lossless."""
    if not page.lossy_bytes:
        return page.jpeg_quality
    frame = page.pixels()[0, :, :16383, : 3 if page.pixels().shape[3] > 2 else 1]
    every = -(-frame[..., 0].size // _SAMPLE_PIXELS)
    sample = frame[np.arange(len(frame)) // _BAND_ROWS % every == 0][:16383]
    webp = to_vips(to_colour(to_8_bits(sample))).webpsave_buffer(Q=75, effort=2, keep=0)
    expected_bytes = len(webp) * page.size[0] * page.size[1] / sample[..., 0].size
    return float(np.interp(page.lossy_bytes / expected_bytes, _SIZE_SHARES, _QUALITIES))


def level_of(page: Page, quality: float | None) -> Level:
    """`quality` is the page's `equivalent_quality`. Lossy formats but JPEG hold video frames."""
    if quality is None or quality > _MEDIUM_QUALITY:
        return "light"
    if quality <= _HEAVY_QUALITY:
        return "heavy"
    return "video" if page.lossy_bytes else "medium"
