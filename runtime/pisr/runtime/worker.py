"""One thread's interpreter and working memory, and what it does with one tile of a picture."""

import cv2
import numpy as np

from pisr.runtime import alpha, colour
from pisr.runtime.arrays import Array, Scratch
from pisr.runtime.backends import Backend
from pisr.runtime.tiling import Area, Tile


class Worker:
    def __init__(self, session: Backend, scale: int) -> None:
        self.session, self.scale, self.scratch = session, scale, Scratch()

    def _network(self, pixels: Array) -> Array:
        """Run (H, W, C) pixels, whose edge is repeated to fill a fixed-size file's input."""
        height, width = pixels.shape[:2]
        if (fixed := self.session.fixed_size) not in (None, (height, width)):
            assert fixed is not None
            pixels = np.pad(pixels, ((0, fixed[0] - height), (0, fixed[1] - width), (0, 0)), "edge")
        return self.session.run(pixels)[: height * self.scale, : width * self.scale]

    def _luma_network(self, plane: Array) -> Array:
        if self.session.channels == 1:
            return self._network(plane[..., None])[..., 0]
        big = self._network(cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB))
        return colour.luma(big, self.scratch("big luma", big.shape[:2]))

    def _opaque(self, pixels: Array, kept: Area, out: Array, peak: int) -> None:
        if pixels.dtype == np.uint8 and pixels.ndim == 3 and self.session.channels == 3:
            out[...] = self._network(pixels)[kept]
            return
        small = colour.luma(pixels, self.scratch("luma", pixels.shape[:2], pixels.dtype))
        if pixels.dtype == np.uint16:
            small = colour.to_8_bits(small, peak, self.scratch)
            big = self._luma_network(small)
            out[...] = colour.add_correction(pixels, small, big, peak, self.scratch)[kept]
        elif pixels.ndim == 2:
            out[...] = self._luma_network(small)[kept]
        else:
            colour.add_chroma(pixels, small, self._luma_network(small), kept, out, self.scratch)

    def upscale(self, image: Array, out: Array, tile: Tile, peak: int) -> None:
        pixels, target = image[tile.window], out[tile.target]
        if image.shape[2:] != (4,):
            self._opaque(pixels, tile.kept, target, peak)
            return
        rgb = self.scratch("rgb", (*target.shape[:2], 3), out.dtype)
        self._opaque(alpha.visible_colour(image, tile.window, self.scratch), tile.kept, rgb, peak)
        alpha.join_alpha(rgb, pixels, tile.kept, self.scale, target, self.scratch)
