"""Upscale a run of frames, making again only what has changed."""

from collections.abc import Callable, Sequence
from math import lcm, prod

from pisr.runtime import arguments
from pisr.runtime.arguments import Layout, Size
from pisr.runtime.arrays import Array
from pisr.runtime.backends import RESIZE_RUNS
from pisr.runtime.changes import Changes
from pisr.runtime.chroma import Siting
from pisr.runtime.engine import Engine
from pisr.runtime.renderers import Enlarged, Interpolated
from pisr.runtime.tiling import Shape, Tile, whole

_BLOCK = 8  # pixels a side, of the squares that are compared
_MIN_LARGE_PIXELS = 16_384  # below this, the small tiles do as well


class _Canvas:
    """The result for frames of one layout, which each frame brings up to date."""

    def __init__(self, engine: Engine, layout: Layout) -> None:
        self.layout, self._engine = layout, engine
        self._renderers = engine.renderers(layout)
        self._all_tiles = [engine.tiles(renderer, layout) for renderer in self._renderers]
        block = lcm(_BLOCK, engine.info.alignment)
        self._changes = [Changes(shape, layout.dtype, block) for shape in layout.shapes]
        self._outputs, self._blank = arguments.outputs(layout), True
        self._large: Shape | None = None
        self._wasted = 0  # pixels of work, by keeping that tile shape when another was better

    def _network_tiles(self, renderer: Enlarged, changes: Changes) -> list[Tile]:
        """Tiles fitted to what moves, so that a still border costs nothing."""
        everything = whole(renderer.shape)
        if (area := changes.bounds(everything)) is None:
            return []
        self._large = self._large or self._engine.tile_shape(renderer, self.layout, everything)
        tiles, cost = changes.cover(renderer.tiler, area, self._large)
        best = self._engine.tile_shape(renderer, self.layout, area)
        if best != self._large and prod(best) >= _MIN_LARGE_PIXELS and renderer.tiler.fits(best):
            better, least = changes.cover(renderer.tiler, area, best)
            self._wasted += max(cost - least, 0)
            if self._wasted > RESIZE_RUNS * prod(best) * self._engine.pool.threads:
                self._large, self._wasted, tiles = best, 0, better
        return tiles

    def _stale_tiles(
        self, renderer: Interpolated, changes: Changes, tiles: list[Tile]
    ) -> list[Tile]:
        if not isinstance(renderer, Enlarged):
            return [renderer.tile(area) for tile in tiles if (area := changes.bounds(tile.core))]
        if self._engine.takes_any_tiles(self.layout):
            return self._network_tiles(renderer, changes)
        return [tile for tile in tiles if changes.bounds(tile.core)]

    def draw(self, planes: Sequence[Array]) -> tuple[Array, ...]:
        copies = [
            changes.update(plane, renderer.halo)
            for changes, plane, renderer in zip(self._changes, planes, self._renderers, strict=True)
        ]
        tiles = self._all_tiles
        if not self._blank:
            tiles = list(map(self._stale_tiles, self._renderers, self._changes, tiles))
        self._engine.render(self._renderers, copies, self._outputs, tiles)
        self._blank = False
        views = tuple(out.view() for out in self._outputs)
        for view in views:
            view.flags.writeable = False  # later frames keep whatever has not changed
        return views


class Stream:
    """Gives the bytes that `Upscaler` does, sooner if little has changed since the last call.

    Results are read-only, and valid until the next call. A stream is for one thread at a time.
    """

    def __init__(
        self, engine_for: Callable[[Layout], Engine], scale: int, size: Size | None
    ) -> None:
        self._engine_for, self._scale = engine_for, scale
        self._size = None if size is None else arguments.checked_size(size)
        self._canvas: _Canvas | None = None

    def __call__(self, image: Array, *, bits: int | None = None) -> Array:
        return self._draw(arguments.image_layout(image, self._scale, self._size, bits), [image])[0]

    def frame(
        self, planes: Sequence[Array], *, siting: Siting = "left", bits: int | None = None
    ) -> tuple[Array, ...]:
        layout = arguments.frame_layout(planes, self._scale, self._size, siting, bits)
        return self._draw(layout, planes)

    def _draw(self, layout: Layout, planes: Sequence[Array]) -> tuple[Array, ...]:
        canvas, self._canvas = self._canvas, None  # a half-drawn one must not outlive an error
        if canvas is None or canvas.layout != layout:
            canvas = _Canvas(self._engine_for(layout), layout)
        results = canvas.draw(planes)
        self._canvas = canvas
        return results
