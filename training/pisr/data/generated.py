"""Generated RGB images: screen content for training, and the benchmark's test chart."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pisr.data.resize import to_pixels
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma

_OVERSAMPLING = 3


def _colour(rng: np.random.Generator, low: int = 0, high: int = 256) -> tuple[int, int, int]:
    red, green, blue = np.clip(rng.integers(low, high) + rng.integers(-50, 50, 3), 0, 255).tolist()
    return red, green, blue


def text(rng: np.random.Generator, size: int) -> Pixels:
    """Lines of lettering on panels, with rules between them."""
    page = Image.new("RGB", (size, size))
    draw, top = ImageDraw.Draw(page), 0
    letters = list(string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + " " * 25)
    while top < size:
        points, lines = int(rng.uniform(3.6, 7) ** 2), int(rng.integers(1, 4))
        light, dark = _colour(rng, 170, 300), _colour(rng, -40, 100)
        paper, ink = (light, dark) if rng.random() < 0.6 else (dark, light)
        draw.rectangle((-1, top, size, size), paper, _colour(rng), int(rng.integers(0, 3)))
        font, bold = ImageFont.load_default(points), float(rng.random() < 0.3) * points / 40
        for _ in range(lines):
            words = "".join(rng.choice(letters, 3 * size // points))
            draw.text((-rng.uniform(0, 9), top + 2), words, ink, font, stroke_width=bold)
            top += points + points // 3
    return np.array(page)


def line_art(rng: np.random.Generator, size: int) -> Pixels:
    """Outlined shapes of all sizes that hide each other, over a ramp."""
    side = size * _OVERSAMPLING
    corners = np.array([_colour(rng) for _ in range(4)], np.uint8).reshape(2, 2, 3)
    page = Image.fromarray(corners).resize((side, side), Image.Resampling.BILINEAR)
    draw = ImageDraw.Draw(page)
    for radius in np.sort(side / rng.uniform(5, 60, 120))[::-1]:
        centre, fill = rng.uniform(0, side, 2), _colour(rng) if rng.random() < 0.8 else None
        pen, width = _colour(rng), int(rng.integers(2, 4 * _OVERSAMPLING))
        if rng.random() < 0.5:
            draw.circle(centre.tolist(), radius, fill, pen, width)
        else:
            draw.polygon((centre + rng.normal(0, radius, (3, 2))).ravel().tolist(), fill, pen)
    return np.array(page.resize((size, size), Image.Resampling.BICUBIC))


def lattice(rng: np.random.Generator, size: int) -> Pixels:
    """A repeating pattern of bars in perspective, like a facade or a fence."""
    side = size * _OVERSAMPLING
    height, width = (rng.uniform(2.4, 6, 2) ** 2 * _OVERSAMPLING).astype(int)
    cell = np.full((height, width, 3), _colour(rng), np.uint8)
    for _ in range(rng.integers(1, 4)):
        bars = cell if rng.random() < 0.5 else cell.swapaxes(0, 1)
        start = rng.integers(len(bars))
        bars[start : start + rng.integers(2, len(bars) // 2)] = _colour(rng)
    angle = rng.normal(0, 0.15) if rng.random() < 0.5 else rng.uniform(0, np.pi)
    view = np.eye(3)
    view[:2, :2] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    view[:2, :2] += rng.normal(0, 0.1, (2, 2))
    view[2, :2] = rng.uniform(-0.15, 0.5, 2) / side
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    wall = cv2.warpPerspective(cell, view, (side, side), flags=flags, borderMode=cv2.BORDER_WRAP)
    return np.array(Image.fromarray(wall).resize((size, size), Image.Resampling.BICUBIC))


def duotone(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Redraw an image's light and dark in two strong colours, which moves its detail to chroma."""
    saturated = rng.integers(0, 2, (2, 3)) * rng.uniform(100, 255, (2, 1))
    dark, light = saturated + rng.uniform(-60, 60, (2, 3))
    return to_pixels(np.linspace(dark, light, 256)).take(luma(image), 0)


def coloured_text(rng: np.random.Generator, size: int) -> Pixels:
    return duotone(text(rng, size), rng)


def image(index: int, size: int, seed: int, for_colour: bool = False) -> Pixels:
    """One of an endless series of square images, which has each kind in turn."""
    kinds = [text, line_art, lattice, *[coloured_text] * for_colour]
    return kinds[index % len(kinds)](np.random.default_rng([seed, index]), size)


def chart() -> Pixels:
    """A 576x384 test chart, with a camera's slight softness and grain."""
    tiles = [image(index, 192, seed=2020) for index in range(6)]
    sheet = cv2.GaussianBlur(
        np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[:2:-1])]), (0, 0), 0.5
    )
    return to_pixels(sheet + np.random.default_rng(0).normal(0, 2, (*sheet.shape[:2], 1)))
