"""Find what has changed between frames, and the cheapest tiles that make it again."""

from math import ceil

import cv2
import numpy as np

from pisr.runtime.arrays import Array
from pisr.runtime.tiling import Area, Shape, Tile, Tiler, shape_of, work

_SMALL_CORE = 48  # pixels a side
_CALL_PIXELS = 800  # what a tile costs before its first pixel


class Changes:
    """A plane's last two frames, and the square blocks whose result differs between them."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[np.generic], block: int) -> None:
        self._shape, self.block = shape, block
        self._blocks = ceil(shape[0] / block), ceil(shape[1] / block)
        padded = self._blocks[0] * block, self._blocks[1] * block, *shape[2:]
        self._frames = [np.zeros(padded, dtype) for _ in range(2)]
        self._stale: Array = np.ones(self._blocks, np.uint8)

    def update(self, plane: Array, halo: int) -> Array:
        """Take the next frame, and return a copy that lasts until the one after."""
        self._frames.reverse()
        copy = self._frames[0][: self._shape[0], : self._shape[1]]
        copy[...] = plane
        # A block is a multiple of eight samples wide, so it can be compared in words.
        new, old = (
            frame.reshape(self._blocks[0], self.block, -1).view(np.uint64) for frame in self._frames
        )
        differences = np.bitwise_or.reduce(np.bitwise_xor(old, new, out=old), 1) != 0
        words = differences.shape[1] // self._blocks[1]
        changed = cv2.dilate(
            differences.view(np.uint8), np.ones((1, words), np.uint8), anchor=(0, 0)
        )
        side = 2 * ceil(halo / self.block) + 1
        self._stale = cv2.dilate(changed[:, ::words], np.ones((side, side), np.uint8))
        return copy

    def _within(self, area: Area) -> tuple[Array, int, int]:
        """The stale blocks that an area touches, and their top and left in pixels."""
        rows, columns = (slice(s.start // self.block, ceil(s.stop / self.block)) for s in area)
        return self._stale[rows, columns], rows.start * self.block, columns.start * self.block

    def bounds(self, area: Area) -> Area | None:
        """The least part of an area that holds all its stale blocks, if it has any."""
        stale, top, left = self._within(area)
        x, y, width, height = (count * self.block for count in cv2.boundingRect(stale))
        return _clipped(top + y, left + x, (height, width), area) if width else None

    def _squares(self, area: Area, side: int, limit: float) -> list[Area] | None:
        """Squares that cover an area's stale blocks, or None if it takes over `limit` of them."""
        stale, top, left = self._within(area)
        count = side // self.block
        if cv2.countNonZero(stale) > limit * count**2:
            return None
        stale, squares = stale.copy(), list[Area]()
        while stale.flat[first := int(stale.argmax())]:
            # From the first stale block, as far left as the blocks below it need.
            y, x = divmod(first, stale.shape[1])
            start = max(x - count + 1, 0)
            x = start + int(stale[y : y + count, start : x + 1].max(0).argmax())
            stale[y : y + count, x : x + count] = 0
            corner = top + y * self.block, left + x * self.block
            squares.append(_clipped(*corner, (side, side), area))
            if len(squares) > limit:
                return None
        return squares

    def cover(self, tiler: Tiler, area: Area, large: Shape) -> tuple[list[Tile], int]:
        """Tiles for an area's stale blocks, and their cost: large, or small where that is less."""
        side = ceil(_SMALL_CORE / self.block) * self.block
        small = tiler.shape_for_core(side)
        limit = _cost(large, tiler) / _cost(small, tiler)
        tiles = []
        for tile in tiler.tiles(area, large):
            if (squares := self._squares(tile.core, side, limit)) is None:
                tiles.append(tile)
            else:
                tiles += [part for square in squares for part in tiler.tiles(square, small)]
        return tiles, sum(_cost(shape_of(tile.area), tiler) for tile in tiles)


def _cost(tile: Shape, tiler: Tiler) -> int:
    return work(tile, tiler.halo) + _CALL_PIXELS


def _clipped(top: int, left: int, shape: Shape, area: Area) -> Area:
    rows, columns = (
        slice(max(start, span.start), min(start + length, span.stop))
        for start, length, span in zip((top, left), shape, area, strict=True)
    )
    return rows, columns
