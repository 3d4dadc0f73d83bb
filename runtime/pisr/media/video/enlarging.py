"""Enlarge decoded frames into the frames that an encoder takes."""

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorRange, VideoReformatter

from pisr.media.check import Size
from pisr.media.video.colour import EXACT, chroma_location, is_rgb
from pisr.media.video.encoding import Settings
from pisr.runtime.arrays import Array
from pisr.runtime.upscaler import Upscaler


def planes_of(frame: av.VideoFrame) -> list[Array]:
    """Views of a planar frame's own memory."""
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


class Enlarger:
    """Frames of `small` pixels become the size in `settings`. Another shape gets bars."""

    def __init__(
        self, upscaler: Upscaler, small: Size, settings: Settings, carried: set[SideData]
    ) -> None:
        self._upscaler, self._small, self._carried = upscaler, small, carried
        self._size, self._layout = settings.size, settings.layout
        self._colour, self._siting = settings.colour, settings.siting
        self._bits = self._layout.components[0].bits
        self._fitted, self._stream = self._size, upscaler.stream(size=self._size)
        self._to_yuv, self._to_rgb, self._to_size = (VideoReformatter() for _ in range(3))

    def _fit(self, frame: av.VideoFrame, stretch: float) -> Size:
        wider = frame.width * stretch / frame.height * self._small[1] / self._small[0]
        if abs(wider - 1) < 0.01:
            return self._size
        shares = min(wider, 1), min(1 / wider, 1)
        width, height = (
            side if share == 1 else max(int(side * share / 2 + 0.25) * 2, min(side, 2))
            for side, share in zip(self._size, shares, strict=True)
        )
        return width, height

    def _as_yuv(self, frame: av.VideoFrame) -> av.VideoFrame:
        colour = self._colour
        same_range = frame.color_range in (ColorRange.UNSPECIFIED, colour.color_range)
        if frame.format.name.replace("yuvj", "yuv") == self._layout.name and same_range:
            return frame
        frame.colorspace = colour.colorspace  # RGB has none, and takes this as its target
        frame.chroma_location = chroma_location(self._siting)
        return self._to_yuv.reformat(
            frame, format=self._layout, interpolation=EXACT, dst_color_range=colour.color_range
        )

    def _planes(self, frame: av.VideoFrame) -> list[Array]:
        if not self._layout.components[-1].is_alpha:
            planes = planes_of(self._as_yuv(frame))
            return list(self._stream.frame(planes, siting=self._siting, bits=self._bits))
        # As RGBA, so that the colour of invisible pixels stays out of the outlines.
        name, bits = ("rgba", 8) if self._bits == 8 else ("rgba64le", 16)
        if not is_rgb(frame):
            self._colour.tag(frame)
        pixels = self._to_rgb.reformat(frame, format=name, interpolation=EXACT).to_ndarray()
        big = av.VideoFrame.from_ndarray(self._stream(pixels, bits=bits), name)
        return planes_of(self._as_yuv(big))

    def _blank(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self._carried.isdisjoint(frame.side_data):
            big = av.VideoFrame(*self._size, self._layout.name)
            big.pts, big.duration, big.time_base = frame.pts, frame.duration, frame.time_base
            return big
        # Only scaling gives a frame of another size the same side data.
        big = self._to_size.reformat(
            frame, *self._size, self._layout, interpolation="POINT", threads=1
        )
        big.make_writable()  # at the same size, it is still the decoder's
        big.pict_type = av.video.frame.PictureType.NONE
        return big

    def __call__(self, frame: av.VideoFrame, stretch: float) -> av.VideoFrame:
        if (fitted := self._fit(frame, stretch)) != self._fitted:
            self._fitted, self._stream = fitted, self._upscaler.stream(size=fitted)
        planes, big = self._planes(frame), self._blank(frame)
        self._colour.tag(big)
        left, top = ((side - part) // 4 * 2 for side, part in zip(self._size, fitted, strict=True))
        black = 0 if self._colour.color_range == ColorRange.JPEG else 16
        for plane, out, bar in zip(planes, planes_of(big), (black, 128, 128, 0), strict=False):
            if plane.shape != out.shape:
                out[...] = bar << (self._bits - 8)
            y, x = top // round(big.height / len(out)), left // round(big.width / out.shape[1])
            out[y : y + len(plane), x : x + plane.shape[1]] = plane
        return big
