"""Patches from which an int8 conversion measures the range of each value."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pisr.data import folders, generated
from pisr.data.degradations import shrink
from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.colour import luma
from pisr.runtime.progress import Progress, Update

_PATCHES, _MAX_IMAGES, _GENERATED_IMAGES = 96, 48, 6


def calibration_patches(
    folder: Path | None, height: int, width: int, channels: int, progress: Progress
) -> list[Pixels]:
    """(height, width, channels) crops of the images in `folder`, or of generated ones."""
    images: Iterator[Pixels]
    if folder is None:
        count = _GENERATED_IMAGES
        highs = (generated.image(i, 384, 0, for_colour=channels == 3) for i in range(count))
        images = (shrink(high, 2, "area") for high in highs)
    else:
        paths = folders.find_images(folder)
        paths = paths[:: len(paths) // (_MAX_IMAGES + 1) + 1]
        count, images = len(paths), map(folders.read_image, paths)
    # Large fixed sizes need fewer patches to show as many pixels.
    each = max(1, min(_PATCHES, _PATCHES * 64**2 // (height * width)) // count)
    rng, patches = np.random.default_rng(0), []
    for done, image in enumerate(images, 1):
        image = np.atleast_3d(luma(image) if channels == 1 else image)
        for _ in range(each):
            top, left = (
                rng.integers(max(have - need, 0) + 1)
                for have, need in zip(image.shape, (height, width), strict=False)
            )
            patch = crop_or_pad(image[top:, left:], height, width)
            patches.append(np.broadcast_to(patch, (height, width, channels)))
        progress(Update("calibration images", done, count))
    return patches
