"""Array types, and working arrays that are reused: fresh memory costs more than arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Pixels = NDArray[np.uint8]


class Scratch:
    def __init__(self) -> None:
        self._blocks: dict[str, Array] = {}

    def __call__(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> Array:
        """An array of any contents, valid until `name` is asked for again."""
        size = prod(shape) * np.dtype(dtype).itemsize
        if name not in self._blocks or len(self._blocks[name]) < size:
            self._blocks[name] = np.empty(size, np.uint8)
        return self._blocks[name][:size].view(dtype).reshape(shape)

    def copy(self, name: str, array: Array, dtype: DTypeLike) -> Array:
        copied = self(name, array.shape, dtype)
        np.copyto(copied, array, "unsafe")
        return copied


@contextmanager
def cv_output(out: Array, scratch: Scratch) -> Iterator[Array]:
    """`out` if OpenCV can write to it, which takes packed rows in order, or else a stand-in."""
    if out[0].flags.c_contiguous and out.strides[0] >= out[0].nbytes:
        yield out
    else:
        packed = scratch("packed", out.shape, out.dtype)
        yield packed
        out[...] = packed
