"""The ways to make a tile of one output plane: by interpolation, or with the network."""

from collections.abc import Iterator
from math import ceil

import cv2
import numpy as np

from pisr.runtime import alpha, colour, network
from pisr.runtime.arguments import Layout
from pisr.runtime.arrays import Array, Scratch, cv_output
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.pool import Worker
from pisr.runtime.resample import Axes, resample
from pisr.runtime.tiling import Area, Tile, Tiler, grown, relative, shape_of, split, whole

_LARGEST_CORE = 512, 1024  # of an interpolated tile
_LARGEST_PIECE = 1024, 2048  # of output at a time, which bounds memory at any ratio


def grows(axes: Axes) -> bool:
    """Whether the network has anything to add at this size."""
    larger = any(axis.after > axis.before for axis in axes)
    return larger and all(2 * axis.after >= axis.before for axis in axes)


def _origin(area: Area, scale: int = 1) -> tuple[int, int]:
    return area[0].start * scale, area[1].start * scale


class Interpolated:
    """A plane that is only resampled. Planes are (H, W), or (H, W, C) with 2 to 4 channels."""

    def __init__(self, shape: tuple[int, ...], axes: Axes, peak: int) -> None:
        self.shape, self._axes, self._peak = (shape[0], shape[1]), axes, peak
        self._has_alpha = shape[2:] == (4,)
        self._premultiplies = self._has_alpha and not grows(axes)
        # Cosited samples lie up to a quarter of an output sample from where `_pieces` puts them.
        down, across = (axis.radius + ceil(axis.before / axis.after / 4) for axis in axes)
        self._halo = down, across
        self._largest = max(_LARGEST_CORE[0], 2 * down), max(_LARGEST_CORE[1], 2 * across)

    @property
    def halo(self) -> int:
        """How far from a changed input pixel the result can change, in input pixels."""
        return max(self._halo) + alpha.HALO * self._has_alpha

    def tile(self, core: Area) -> Tile:
        return Tile(grown(core, self._halo, self.shape), core)

    def tiles(self) -> list[Tile]:
        return [self.tile(core) for core in split(whole(self.shape), self._largest)]

    def _pieces(self, core: Area, out: Array) -> Iterator[Area]:
        """The output that belongs to a tile's core."""
        spans = []
        for axis, span, count, out_count in zip(
            self._axes, core, self.shape, out.shape, strict=False
        ):
            # Chroma's sides are rounded up, so its ends are not at luma's ratio.
            mapped = axis.output_span(span)
            spans.append(slice(mapped.start, out_count if span.stop == count else mapped.stop))
        return split((spans[0], spans[1]), _LARGEST_PIECE)

    def render(self, worker: Worker, source: Array, out: Array, tile: Tile) -> None:
        scratch = worker.scratch
        if self._premultiplies:
            self._shrink_rgba(source, out, tile, scratch)
            return
        pixels = source[tile.area]
        if self._has_alpha:
            pixels = alpha.visible_colour(source, tile.area, scratch)
        pixels, origin, axes = self._enlarge(worker, pixels, tile)
        for piece in self._pieces(tile.core, out):
            target = out[piece]
            if self._has_alpha:
                target = scratch("rgb", (*shape_of(piece), 3), out.dtype)
            if all(axis.before == axis.after for axis in axes):
                target[...] = pixels[relative(piece, origin)]
            else:
                resample(pixels, origin, axes, piece, target, self._peak, scratch)
            if self._has_alpha:
                self._join_alpha(target, source, out, tile, piece, scratch)

    def _enlarge(
        self, worker: Worker, pixels: Array, tile: Tile
    ) -> tuple[Array, tuple[int, int], Axes]:
        """What to resample for a tile, with its origin and the axes from there to the output."""
        return pixels, _origin(tile.area), self._axes

    def _join_alpha(
        self, rgb: Array, source: Array, out: Array, tile: Tile, piece: Area, scratch: Scratch
    ) -> None:
        rgba, opaque = source[tile.area], np.iinfo(out.dtype).max
        small = cv2.extractChannel(rgba, 3, scratch("alpha", rgba.shape[:2], out.dtype))
        big = None
        if small.min() < opaque:
            big = scratch("big alpha", shape_of(piece), out.dtype)
            resample(small, _origin(tile.area), self._axes, piece, big, opaque, scratch)
        with cv_output(out[piece], scratch) as packed:
            cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA, packed)
            if big is not None:
                cv2.insertChannel(big, packed, 3)

    def _shrink_rgba(self, source: Array, out: Array, tile: Tile, scratch: Scratch) -> None:
        pixels = alpha.premultiplied(source[tile.area], self._peak)
        peak = 255 * 255 if out.itemsize == 1 else 65535
        for piece in self._pieces(tile.core, out):
            small = scratch("premultiplied", (*shape_of(piece), 4), np.uint16)
            resample(pixels, _origin(tile.area), self._axes, piece, small, peak, scratch)
            alpha.unpremultiply(small, self._peak, out[piece])


class Enlarged(Interpolated):
    """A plane that goes through the network, and is then resampled to its size."""

    def __init__(self, layout: Layout, axes: Axes, info: ModelInfo, strength: int) -> None:
        shape = layout.shapes[0]
        super().__init__(shape, axes, layout.peak)
        self._scale, self._strength, self._premultiplies = info.scale, strength, False
        down, across = (a._replace(before=a.before * info.scale, narrow=True) for a in axes)
        self._after_network = down, across
        # Whether the network's own bytes are the result.
        self._direct = (
            all(axis.before == axis.after for axis in (down, across))
            and (*shape, 1)[2] == info.channels
            and layout.dtype == np.uint8
            and strength == network.FULL_STRENGTH
        )
        # The resampler reads the network's result beyond a tile's core, so that must be right too.
        extra = max(ceil(a.radius / info.scale) * (a.before != a.after) for a in (down, across))
        halo = max(info.halo, colour.HALO)
        self.tiler = Tiler(self.shape, halo + -halo % info.alignment + extra, info.alignment)

    @property
    def halo(self) -> int:
        return self.tiler.halo + alpha.HALO * self._has_alpha

    def render(self, worker: Worker, source: Array, out: Array, tile: Tile) -> None:
        if not self._direct:
            super().render(worker, source, out, tile)
            return
        network.run_backend(worker, source[tile.area], shape_of(tile.area))
        for piece in self._pieces(tile.core, out):
            area = relative(piece, _origin(tile.area, self._scale))
            worker.backend.copy_result(area, np.atleast_3d(out[piece]))

    def _enlarge(
        self, worker: Worker, pixels: Array, tile: Tile
    ) -> tuple[Array, tuple[int, int], Axes]:
        shape = shape_of(tile.area)
        big = network.enlarge(worker, pixels, shape, self._scale, self._strength, self._peak)
        return big, _origin(tile.area, self._scale), self._after_network
