"""Helpers that the tests of image files share."""

from pathlib import Path

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageSequence
from support import noise

MODEL = "small-x2"


def saved(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def make(*names, side=6):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        saved(name, noise(side, side, 3), compress_level=0, quality=95)


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def samples(path):
    return pyvips.Image.new_from_buffer(path.read_bytes(), "").numpy()


def timeline(path):
    """Each frame as RGBA, with its duration in milliseconds."""
    frames = ImageSequence.Iterator(image := Image.open(path))
    found = [(np.asarray(f.convert("RGBA")), f.info.get("duration")) for f in frames]
    return found[int(image.info.get("default_image", 0)) :]


def needs_decoder(ending):
    if ending in (".heic", ".heif"):
        pytest.importorskip("pillow_heif").register_heif_opener()
