"""GIF. libvips reads it. Writing reuses palettes, which is several times as fast as libvips is."""

import io
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import GifImagePlugin, Image

from pisr.media.image.metadata import Metadata
from pisr.media.image.page import Encoding, Page
from pisr.media.image.pixels import (
    changed_box,
    from_vips,
    to_colour,
    to_vips,
    vips_field,
    vips_load,
)
from pisr.runtime.arrays import Array

_CLEAR = 255  # the index of transparent pixels, and of those that have not changed
_KEEP, _ERASE = 1, 2  # what happens to a frame before the next is drawn
_SAMPLE_PIXELS = 20_000
_XMP, _XMP_END = b"!\xff\x0bXMP DataXMP", b"\1" + bytes(range(255, -1, -1)) + b"\0"


def _comments(data: bytes) -> list[bytes]:
    """Walking the blocks also finds a file that is cut short, which libvips takes for whole."""

    def palette_bytes(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    comments, at = [], 13 + palette_bytes(data[10])
    try:
        while (kind := data[at : at + 1]) in (b"!", b","):  # an extension or a frame
            is_comment, parts = data[at : at + 2] == b"!\xfe", []
            at += 2 if kind == b"!" else 11 + palette_bytes(data[at + 9])
            while size := data[at]:
                if is_comment:
                    parts.append(data[at + 1 : at + 1 + size])
                at += 1 + size
            at += 1
            comments += [b"".join(parts)] * bool(parts)
    except IndexError:
        raise ValueError("it ends within a frame") from None
    if kind not in (b";", b"") and b"\0!\xf9\4" in data[at:]:
        raise ValueError("frames follow a damaged one")
    return comments


def read(data: bytes) -> list[Page]:
    image = vips_load("gif", data, n=-1)
    count = image.get("n-pages")

    def pixels() -> Array:
        frames = from_vips(vips_load("gif", data, n=-1), count)
        # Most files use transparency only for the pixels that a frame leaves unchanged.
        if frames.shape[3] == 4 and frames[..., 3].min() == 255:
            rgb = cv2.cvtColor(frames.reshape(-1, frames.shape[2], 4), cv2.COLOR_RGBA2RGB)
            return rgb.reshape(*frames.shape[:3], 3)
        return frames

    xmp = re.search(re.escape(_XMP) + rb"([^\1]*)", data)
    page = Page(
        pixels=pixels,
        size=(image.width, image.height // count),
        alpha=bool(image.hasalpha()),
        durations_ms=image.get("delay") if count > 1 else (),
        plays=vips_field(image, "loop", 0),
        metadata=Metadata(
            comments=tuple(text.decode(errors="surrogateescape") for text in _comments(data)),
            xmp=xmp[1] if xmp else b"",
        ),
    )
    return [page]


class _Palette:
    """Up to 255 colours for a sample of pixels, as (N, 3)."""

    def __init__(self, sample: Array) -> None:
        # Flat areas keep their exact colours, and libvips chooses the rest.
        keys = sample.astype(np.int32) @ (65536, 256, 1)
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        commonest = np.argsort(-counts)[:_CLEAR]
        if len(counts) > _CLEAR:
            commonest = commonest[counts[commonest] > len(sample) / 100]
        colours = sample[firsts[commonest]]
        if len(counts) > _CLEAR:
            chosen = to_vips(sample[None]).pngsave_buffer(palette=True, effort=1, dither=0)
            image = Image.open(io.BytesIO(chosen))
            used = np.argsort(image.histogram())[::-1][: np.count_nonzero(image.histogram())]
            colours = np.vstack([colours, np.reshape(image.getpalette() or [], (-1, 3))[used]])
        self.colours: Array = colours[:_CLEAR].astype(np.uint8)
        # Pillow matches on the top six bits. Cut to those, a colour always matches itself.
        self._matcher = Image.new("P", (1, 1))
        self._matcher.putpalette((self.colours & 0xFC).tobytes())
        self._own_error = self._error(sample)

    def indices(self, rgb: Array, dither: bool = False) -> Array:
        matcher, method = self._matcher, Image.Dither.NONE
        if dither:  # which needs the true colours
            matcher, method = Image.new("P", (1, 1)), Image.Dither.FLOYDSTEINBERG
            matcher.putpalette(self.colours.tobytes())
        return np.array(Image.fromarray(rgb).quantize(palette=matcher, dither=method))

    def _error(self, sample: Array) -> float:
        """The root mean square distance from a pixel to its colour."""
        matched = self.colours[self.indices(sample[None])]
        return float(cv2.norm(matched, sample[None]) / np.sqrt(len(sample)))

    def suits(self, sample: Array, slack: float) -> bool:
        return self._error(sample) <= self._own_error * (1 + slack) + 4 * slack


def _differs(rgb: Array, other: Array) -> Array:
    mask: Array = cv2.inRange(cv2.absdiff(rgb, other), np.zeros(3), np.zeros(3)) == 0
    return mask


def _sample(rgb: Array, shown: Array) -> Array:
    """Some of the shown pixels. Half lie on edges, so that small details are not missed."""
    edges = _differs(rgb, np.roll(rgb, 1, axis=1))
    random, chosen = np.random.default_rng(0), []
    for mask in (shown, shown & edges):
        places = np.flatnonzero(mask)
        if len(places) > _SAMPLE_PIXELS // 2:
            places = places[random.integers(len(places), size=_SAMPLE_PIXELS // 2)]
        chosen.append(places)
    return rgb.reshape(-1, 3)[np.concatenate(chosen) if len(chosen[0]) else [0]]


def _frames(page: Page, effort: int) -> Iterator[bytes]:
    frames, palette = to_colour(page.pixels()), None
    # Rounding each frame's end, and not its length, keeps the total.
    ends_ms = [10 * round(end / 10) for end in accumulate(page.durations_ms or [0], initial=0)]
    for number, (start_ms, end_ms) in enumerate(pairwise(ends_ms)):
        rows, columns = changed_box(frames, 0 if page.alpha else number)
        part = frames[number, rows, columns]
        rgb = np.ascontiguousarray(part[..., :3])
        if page.alpha:
            shown = part[..., 3] >= 128
        elif number:
            shown = _differs(rgb, frames[number - 1, rows, columns])
        else:
            shown = np.ones(rgb.shape[:2], bool)
        sample = _sample(rgb, shown)
        if palette is None or not palette.suits(sample, (0.4, 0.1, 0)[effort]):
            palette, on_screen = _Palette(sample), np.full(frames.shape[1:3], _CLEAR, np.uint8)
        indices = palette.indices(rgb, dither=len(frames) == 1 and len(palette.colours) == _CLEAR)
        if not page.alpha:  # a pixel that changes too little to get another colour is not drawn
            shown &= indices != on_screen[rows, columns]
            np.copyto(on_screen[rows, columns], indices, where=shown)
        image = Image.fromarray(np.where(shown, indices, np.uint8(_CLEAR)))
        image.putpalette(palette.colours.tobytes().ljust(768, b"\0"))
        yield from GifImagePlugin.getdata(
            image,
            (columns.start, rows.start),
            include_color_table=True,
            duration=end_ms - start_ms,
            disposal=_ERASE if page.alpha else _KEEP,
            **({"transparency": _CLEAR} if page.alpha or number else {}),
        )


def write(path: Path, pages: Sequence[Page], encoding: Encoding) -> None:
    (page,), metadata = pages, pages[0].metadata
    head = b"GIF89a" + struct.pack("<HHBBx", *page.size, 0xF7, _CLEAR) + bytes(768)
    if page.durations_ms and page.plays != 1:  # the number is of repeats
        head += b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<Hx", min(max(page.plays - 1, 0), 65535))
    if text := "\n".join(metadata.comments).encode(errors="surrogateescape"):
        parts = [text[at : at + 255] for at in range(0, len(text), 255)]
        head += b"!\xfe" + b"".join(bytes([len(part)]) + part for part in parts) + b"\0"
    if metadata.xmp:
        head += _XMP + metadata.xmp.replace(b"\0", b"") + _XMP_END
    with path.open("wb") as file:
        file.write(head)
        file.writelines(_frames(page, encoding.effort))
        file.write(b";")
