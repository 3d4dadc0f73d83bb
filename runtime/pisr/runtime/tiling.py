"""Cut a picture into equal windows that overlap by the network's reach."""

from itertools import product
from math import ceil
from typing import NamedTuple

Area = tuple[slice, slice]
_MIN_SHARED_PIXELS = 16_384  # less than this is not worth a thread


class Tile(NamedTuple):
    window: Area  # what the network reads, in the input
    kept: Area  # the part of the network's output that no seam has touched
    target: Area  # where that part goes, in the output


def _side(length: int, count: int, margin: int) -> int:
    """The window with which `count` windows cover `length`."""
    return min(length, ceil((length + 2 * margin * (count - 1)) / count))


def window_size(height: int, width: int, margin: int, pixels: int, threads: int) -> tuple[int, int]:
    """The (height, width), of about `pixels` at most, that leaves each thread the least work."""
    threads = max(1, min(threads, height * width // _MIN_SHARED_PIXELS))
    pixels = max(pixels, (4 * margin) ** 2)
    if threads == 1 and height * width <= pixels:
        return height, width
    plans = []
    fewest = ceil(height / (pixels**0.5 * 2))
    for rows in range(fewest, 4 * fewest + threads + 1):
        tall = _side(height, rows, margin)
        if (widest := pixels // tall) < min(width, 2 * margin + 1):
            continue
        least = 1 if width <= widest else ceil((width - 2 * margin) / (widest - 2 * margin))
        for columns in range(least, least + threads):
            wide = _side(width, columns, margin)
            # The file pads each window, and its layers then shed that padding.
            work = ceil(rows * columns / threads) * (tall + margin) * (wide + margin)
            plans.append((work, -wide, tall))
    _, wide, tall = min(plans)
    return tall, -wide


def _spans(length: int, side: int, margin: int, scale: int) -> list[tuple[slice, slice, slice]]:
    spans, done = [], 0
    while done < length:
        start = max(0, min(done - margin, length - side))
        end = length if start + side >= length else start + side - margin
        kept = slice((done - start) * scale, (end - start) * scale)
        spans.append((slice(start, start + side), kept, slice(done * scale, end * scale)))
        done = end
    return spans


def tiles(size: tuple[int, int], window: tuple[int, int], margin: int, scale: int) -> list[Tile]:
    """Tiles whose targets cover the output once. A window too small for that is a ValueError."""
    if any(side <= 2 * margin and side < length for length, side in zip(size, window, strict=True)):
        raise ValueError(f"windows must be over {2 * margin} pixels a side")
    rows, columns = (_spans(*axis, margin, scale) for axis in zip(size, window, strict=True))
    return [Tile(*zip(row, column, strict=True)) for row, column in product(rows, columns)]
