"""BMP, through Pillow."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, Image

from pisr.media.image.metadata import Metadata, dots_per_inch
from pisr.media.image.page import Encoding, Page


def read(data: bytes) -> list[Page]:
    image = BmpImagePlugin.BmpImageFile(io.BytesIO(data))  # Image.open has its own size limit
    mode = "L" if image.mode in ("1", "L") else "RGBA" if image.has_transparency_data else "RGB"
    across, down = image.info.get("dpi", (0, 0))
    page = Page(
        pixels=lambda: np.atleast_3d(np.asarray(image.convert(mode)))[None],
        size=image.size,
        alpha=mode == "RGBA",
        metadata=Metadata(dpi=dots_per_inch(across, down, per_inch=1)),
    )
    return [page]


def read_written(path: Path) -> list[Page]:
    with path.open("rb") as file:
        return read(file.read(2000))  # the header and the palette


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    (page,), file = pages, io.BytesIO()  # Pillow misses a disk that fills during its last write
    frame = page.pixels()[0]
    image = Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame)
    image.save(file, "BMP", dpi=page.metadata.dpi or (96, 96))
    path.write_bytes(file.getbuffer())
