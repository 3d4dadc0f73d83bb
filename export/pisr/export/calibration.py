"""Patches that show an int8 converter the values that it must cover."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pisr.data import folders, generated
from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma

_PATCHES, _MAX_PICTURES = 96, 48


def calibration_patches(
    folder: Path | None, height: int, width: int, channels: int
) -> list[Pixels]:
    """(height, width, channels) crops of the pictures in `folder`, or of generated ones."""
    pictures: Iterator[Pixels]
    if folder is None:
        count, pictures = 6, (generated.image(index, 192, seed=0) for index in range(6))
    else:
        paths = folders.find_images(folder)
        paths = paths[:: len(paths) // (_MAX_PICTURES + 1) + 1]
        count, pictures = len(paths), map(folders.read_image, paths)
    # Large fixed sizes need fewer patches to show as many pixels.
    each = max(1, min(_PATCHES, _PATCHES * 64**2 // (height * width)) // count)
    rng, patches = np.random.default_rng(0), []
    for picture in pictures:
        picture = np.atleast_3d(luma(picture) if channels == 1 else picture)
        for _ in range(each):
            top, left = (
                rng.integers(max(have - need, 0) + 1)
                for have, need in zip(picture.shape, (height, width), strict=False)
            )
            patch = crop_or_pad(picture[top:, left:], height, width)
            patches.append(np.broadcast_to(patch, (height, width, channels)))
    return patches
