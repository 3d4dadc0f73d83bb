"""Cut an image into tiles of one size, which overlap by the network's halo."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

Area = tuple[slice, slice]  # rows and columns
Shape = tuple[int, int]  # height and width
_MIN_PIXELS_PER_THREAD = 16_384


class Tile(NamedTuple):
    area: Area  # the input that is read; beyond the image, its edge is repeated
    core: Area  # the part whose result is kept: all but the halo, except at the image's edges


def whole(shape: tuple[int, ...]) -> Area:
    return slice(0, shape[0]), slice(0, shape[1])


def shape_of(area: Area) -> Shape:
    return area[0].stop - area[0].start, area[1].stop - area[1].start


def relative(area: Area, origin: tuple[int, int]) -> Area:
    """Where `area` lies in a part of the image that starts at `origin`."""
    (rows, columns), (top, left) = area, origin
    return slice(rows.start - top, rows.stop - top), slice(
        columns.start - left, columns.stop - left
    )


def grown(area: Area, halo: Shape, shape: tuple[int, ...]) -> Area:
    """`area` and its halo, as far as they lie in an image of this shape."""
    rows, columns = (
        slice(max(span.start - extra, 0), min(span.stop + extra, length))
        for span, extra, length in zip(area, halo, shape, strict=False)
    )
    return rows, columns


def parts(span: slice, longest: int) -> list[slice]:
    """Cut a span into nearly equal parts."""
    length = span.stop - span.start
    step = ceil(length / ceil(length / longest)) if length else 1
    return [slice(at, min(at + step, span.stop)) for at in range(span.start, span.stop, step)]


def split(area: Area, largest: Shape) -> Iterator[Area]:
    """Cut an area into nearly equal parts."""
    return product(parts(area[0], largest[0]), parts(area[1], largest[1]))


def _side(length: int, count: int, halo: int) -> int:
    """The side with which `count` tiles cover `length`."""
    return min(length, ceil((length + 2 * halo * (count - 1)) / count))


@lru_cache(64)
def _least_work(height: int, width: int, halo: int, pixels: int, threads: int) -> Shape:
    pixels = max(pixels, (4 * halo) ** 2)
    if threads == 1 and height * width <= pixels:
        return height, width
    plans = []
    fewest = ceil(height / (pixels**0.5 * 2))
    for rows in range(fewest, 4 * fewest + threads + 1):
        tall = _side(height, rows, halo)
        if (widest := pixels // tall) < min(width, 2 * halo + 1):
            continue
        least = 1 if width <= widest else ceil((width - 2 * halo) / (widest - 2 * halo))
        for columns in range(least, least + threads):
            wide = _side(width, columns, halo)
            plans.append((ceil(rows * columns / threads) * work((tall, wide), halo), -wide, tall))
    _, wide, tall = min(plans)
    return tall, -wide


def work(tile: Shape, halo: int) -> int:
    """A tile's cost, in pixels. The file pads it by the halo, which its layers then use up."""
    return (tile[0] + halo) * (tile[1] + halo)


class Tiler:
    """Tiles for one image. Their origins are multiples of the alignment."""

    def __init__(self, shape: Shape, halo: int, alignment: int = 1) -> None:
        self.shape, self._alignment = shape, alignment
        self.halo = self._aligned(halo)
        self._padded = self._aligned(shape[0]), self._aligned(shape[1])

    def _aligned(self, length: int) -> int:
        return length + -length % self._alignment

    def best_shape(self, area: Area, pixels: int, threads: int) -> Shape:
        """The tile, of about `pixels` at most, that leaves each thread the least work on `area`."""
        height, width = shape_of(grown(area, (self.halo, self.halo), self.shape))
        threads = max(1, min(threads, height * width // _MIN_PIXELS_PER_THREAD))
        step = self._alignment
        tall, wide = _least_work(
            ceil(height / step), ceil(width / step), self.halo // step, pixels // step**2, threads
        )
        return tall * step, wide * step

    def shape_for_core(self, side: int) -> Shape:
        height, width = (min(side + 2 * self.halo, length) for length in self._padded)
        return height, width

    def fits(self, tile: Shape) -> bool:
        """Whether tiles of this shape have a core, and so can cover the image."""
        return all(
            side >= length or side - side % self._alignment > 2 * self.halo
            for side, length in zip(tile, self.shape, strict=True)
        )

    def _spans(self, axis: int, wanted: slice, side: int) -> Iterator[tuple[slice, slice]]:
        done, length = wanted.start, self._padded[axis]
        # A fixed-size file may have any side. It reads all of it, but tiles step by whole blocks.
        used = length if side >= self.shape[axis] else side - side % self._alignment
        while done < wanted.stop:
            start = max(0, min(done - self.halo, length - used))
            end = min(wanted.stop, length if start + used >= length else start + used - self.halo)
            yield slice(start, start + side), slice(done, end)
            done = end

    def tiles(self, area: Area, tile: Shape) -> list[Tile]:
        """Tiles whose cores cover `area` once. Its origin must be aligned."""
        rows, columns = (self._spans(axis, area[axis], tile[axis]) for axis in (0, 1))
        return [Tile(*zip(row, column, strict=True)) for row, column in product(rows, columns)]
