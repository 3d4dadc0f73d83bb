"""HEIC, which is only read, through pillow-heif."""

import io
from typing import Any

import numpy as np
import pillow_heif

from pisr.media.image import exif
from pisr.media.image.avif import cicp_of
from pisr.media.image.metadata import Block, Metadata
from pisr.media.image.page import Page
from pisr.media.image.pixels import to_full_range
from pisr.runtime.arrays import Array


def _page(image: Any, share_bytes: int, blocks: list[Block]) -> Page:
    info, tags = image.info, image.info.get("nclx_profile") or {}

    def pixels() -> Array:
        frame = np.atleast_3d(np.array(image))[:, : image.size[0]]
        return to_full_range(frame[None], info["bit_depth"])

    names = ["HDR gain map" if "gainmap" in name else "mask" for name in info.get("aux", ())]
    names += ["depth map"] * bool(info.get("depth_images"))
    metadata = Metadata(
        icc=info.get("icc_profile") or b"",
        cicp=cicp_of(tags.get("color_primaries", 1), tags.get("transfer_characteristics", 1)),
        exif=(info.get("exif") or b"").removeprefix(exif.PREFIX),
        xmp=info.get("xmp") or b"",
        blocks=(*map(Block, names), *blocks),
    )
    return Page(
        pixels=pixels,
        size=image.size,
        alpha=image.has_alpha,
        bits=info["bit_depth"],
        metadata=metadata,
        lossy_bytes=max(1, share_bytes - len(metadata.icc + metadata.exif + metadata.xmp)),
    )


def read(data: bytes) -> list[Page]:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    images = sorted(file, key=lambda image: not image.info.get("primary"))
    blocks = [Block("motion photo's clip")] * (b"mpvd" in data)
    return [_page(image, len(data) // len(images), blocks) for image in images]
