"""Carry out requests with one network, on tiles and threads."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pisr.runtime import arguments
from pisr.runtime.arguments import Layout, Size
from pisr.runtime.arrays import Array
from pisr.runtime.backends import SIZES_KEPT, Backend
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import ModelInfo
from pisr.runtime.network import FULL_STRENGTH
from pisr.runtime.pool import Pool
from pisr.runtime.progress import Progress, no_progress
from pisr.runtime.renderers import Enlarged, Interpolated, grows
from pisr.runtime.resample import Axis
from pisr.runtime.tiling import Area, Shape, Tile, whole

_TILE_PIXELS = 120_000
_WORKING_BYTES = 140_000_000 // SIZES_KEPT  # shared between the threads


class Engine:
    """Runs any backend as `Upscaler` runs a model file. `open_backend` is called for each thread.

    `name` stands for the model in messages. The other arguments are `Upscaler`'s.
    """

    def __init__(
        self,
        open_backend: Callable[[], Backend],
        info: ModelInfo,
        threads: int = 1,
        *,
        strength: float = 1.0,
        tile_pixels: int | None = None,
        name: str = "the model",
    ) -> None:
        self.info, self.pool = info, Pool(open_backend, threads)
        self._strength = int(strength * FULL_STRENGTH + 0.5)
        self._tile_pixels, self._name = tile_pixels, name

    @classmethod
    def untiled(cls, backend: Backend, scale: int) -> "Engine":
        """For a model whose receptive field is not known: it is given each image whole."""
        info = ModelInfo(scale, "rgb" if backend.channels == 3 else "luma", receptive_field=1)
        return cls(lambda: backend, info, tile_pixels=sys.maxsize)

    def __call__(self, image: Array, size: Size | None = None) -> Array:
        layout = arguments.image_layout(image, self.info.scale, size, None)
        return self.run(layout, [image], arguments.outputs(layout))[0]

    def run(
        self,
        layout: Layout,
        inputs: Sequence[Array],
        outputs: tuple[Array, ...],
        progress: Progress = no_progress,
    ) -> tuple[Array, ...]:
        renderers = self.renderers(layout)
        self.render(
            renderers, inputs, outputs, [self.tiles(r, layout) for r in renderers], progress
        )
        return outputs

    def renderers(self, layout: Layout) -> list[Interpolated]:
        """One for each plane."""
        (first, *chroma), out = layout.shapes, layout.out_shapes[0]
        axes = Axis(first[0], out[0]), Axis(first[1], out[1])
        down, across = (a._replace(cosited=c) for a, c in zip(axes, layout.cosited, strict=True))
        restores = self.info.scale == 1 and first == out  # such as a third-party denoiser
        return [
            Enlarged(layout, axes, self.info, self._strength)
            if self._strength and (grows(axes) or restores)
            else Interpolated(first, axes, layout.peak),
            *(Interpolated(shape, (down, across), layout.peak) for shape in chroma),
        ]

    def tiles(self, renderer: Interpolated, layout: Layout) -> list[Tile]:
        """The tiles that make all of a plane."""
        if not isinstance(renderer, Enlarged):
            return renderer.tiles()
        area = whole(renderer.shape)
        return renderer.tiler.tiles(area, self.tile_shape(renderer, layout, area))

    def render(
        self,
        renderers: Sequence[Interpolated],
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        tiles: Sequence[Sequence[Tile]],
        progress: Progress = no_progress,
    ) -> None:
        """Make these tiles of each plane."""
        self.pool.run(
            [
                partial(renderer.render, source=_plane(source), out=_plane(out), tile=tile)
                for renderer, source, out, some in zip(
                    renderers, inputs, outputs, tiles, strict=True
                )
                for tile in some
            ],
            progress,
        )

    def backend(self) -> Backend:
        """An open backend, to ask about the model; another thread may be running it."""
        with self.pool.worker() as worker:
            return worker.backend

    def takes_any_tiles(self, layout: Layout) -> bool:
        """Whether tiles of any size and place give the same bytes."""
        backend = self.backend()
        # OpenCV interpolates 16 bits in floats, which hold halves and quarters but not thirds.
        exact = backend.exact and (layout.dtype == np.uint8 or self.info.scale in (1, 2, 4))
        return exact and backend.fixed_size is None

    def tile_shape(self, renderer: Enlarged, layout: Layout, area: Area) -> Shape:
        """The best for the network on this area of the input."""
        backend, tiler, threads = self.backend(), renderer.tiler, self.pool.threads
        if (fixed := backend.fixed_size) is not None:
            if not tiler.fits(fixed):
                raise PisrError(
                    f"{self._name} takes only {fixed[1]}x{fixed[0]} pixels, and tiles must be over "
                    f"{2 * tiler.halo} pixels a side; export it with a larger --size"
                )
            return fixed
        channels = (*layout.shapes[0], 1)[2]
        result_bytes = 3 * channels * layout.dtype.itemsize * self.info.scale**2
        pixel_bytes = backend.bytes_per_pixel(self.info) + result_bytes
        pixels = min(_TILE_PIXELS, _WORKING_BYTES // (pixel_bytes * threads))
        pixels //= 1 + tiler.halo // min(renderer.shape)  # a thin strip is mostly padding
        return tiler.best_shape(area, self._tile_pixels or pixels, threads)


def _plane(array: Array) -> Array:
    return array[..., 0] if array.shape[2:] == (1,) else array
