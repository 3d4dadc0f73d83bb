"""What happens to a frame before it is enlarged: deinterlacing, cropping and turning upright."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

import av
import numpy as np
from av.filter import Graph
from av.video.stream import VideoStream

Filter = tuple[str, str | None]  # an FFmpeg filter's name and arguments

# The filters for each display matrix, by the signs of its upper left 2x2 entries.
_UPRIGHT: dict[tuple[int, ...], list[Filter]] = {
    (1, 0, 0, 1): [],
    (-1, 0, 0, 1): [("hflip", None)],
    (1, 0, 0, -1): [("vflip", None)],
    (-1, 0, 0, -1): [("hflip", None), ("vflip", None)],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}


def display_matrix(stream: VideoStream, frame: av.VideoFrame) -> tuple[int, ...] | None:
    data = stream.codec_context.coded_side_data.get("display_matrix")
    data = data or bytes(frame.side_data.get("DISPLAYMATRIX") or b"")
    return struct.unpack("9i", data) if data else None


def scaled_matrix(matrix: Sequence[int], ratio: float) -> tuple[int, ...]:
    """Its last row starts with a shift, in 65536ths of a pixel."""
    shift = (max(min(round(value * ratio), 2**31 - 1), -(2**31)) for value in matrix[6:8])
    return *matrix[:6], *shift, matrix[8]


def upright_filters(matrix: Sequence[int] | None) -> list[Filter] | None:
    """None if the matrix turns by other than a right angle."""
    corner = [1, 0, 0, 1] if matrix is None else [*matrix[:2], *matrix[3:5]]
    return _UPRIGHT.get(tuple(np.sign(corner).tolist()))


def crop_filters(stream: VideoStream) -> list[Filter]:
    """For the edges that the container tells players to hide."""
    if not (data := stream.codec_context.coded_side_data.get("frame_cropping")):
        return []
    top, bottom, left, right = struct.unpack("<4I", data)
    return [("crop", f"iw-{left + right}:ih-{top + bottom}:{left}:{top}:exact=1")]


class Filters:
    """Runs frames through `filters`, deinterlacing first any that are marked as interlaced."""

    def __init__(self, filters: Sequence[Filter]) -> None:
        self._filters, self.deinterlaces = filters, False
        self._graph: Graph | None = None
        self._form: object = None

    def _build(self, frame: av.VideoFrame) -> Graph:
        deinterlace = [("bwdif", "send_frame:deint=interlaced"), ("settb", str(frame.time_base))]
        graph = Graph()
        source = graph.add(
            "buffer",
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1:"
            f"time_base={frame.time_base}:colorspace={frame.colorspace}:range={frame.color_range}",
        )
        chain = [*deinterlace * self.deinterlaces, *self._filters, ("buffersink", None)]
        return graph.link_nodes(source, *(graph.add(*step) for step in chain))

    def _through(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        if self._graph is not None:
            self._graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    yield self._graph.vpull()

    def push(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        """None marks the end."""
        if frame is not None:
            self.deinterlaces |= frame.interlaced_frame
            if not self.deinterlaces and not self._filters:
                yield frame
                return
            form = frame.width, frame.height, frame.format.name, self.deinterlaces
            if form != self._form:
                yield from self._through(None)
                self._graph, self._form = self._build(frame), form
        yield from self._through(frame)

    def once(self, frame: av.VideoFrame) -> av.VideoFrame:
        """The result for a frame that stands alone."""
        alone = Filters(self._filters)
        return [*alone.push(frame), *alone.push(None)][0]
