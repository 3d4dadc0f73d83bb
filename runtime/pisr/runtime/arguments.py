"""Check what a caller asks for, and describe it for the engine."""

from collections.abc import Sequence
from math import ceil
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pisr.runtime.arrays import Array
from pisr.runtime.chroma import COSITED, Siting
from pisr.runtime.depth import bits_in_use
from pisr.runtime.errors import PisrError, suggestion

Size = tuple[int, int]  # width and height

MAX_SIDE = 1_000_000
MAX_PIXELS = 2_000_000_000
MAX_STRENGTH = 2


class Layout(NamedTuple):
    """All that decides how a request is carried out, but for the samples themselves."""

    shapes: tuple[tuple[int, ...], ...]  # of the input: an image, or a frame's planes
    out_shapes: tuple[tuple[int, ...], ...]
    dtype: np.dtype[Any]
    peak: int  # the largest value of a colour sample
    cosited: tuple[bool, bool] = (False, False)  # chroma, down and across


def check_count(name: str, count: int | None) -> None:
    if count is not None and (not isinstance(count, Integral) or count < 1):
        raise PisrError(f"{name} is {count!r}; give a whole number of 1 or more")


def check_strength(strength: float) -> None:
    if not isinstance(strength, Real) or not 0 <= strength <= MAX_STRENGTH:
        raise PisrError(f"strength is {strength!r}; give a number from 0 to {MAX_STRENGTH}")


def checked_size(size: Size) -> Size:
    sides = tuple(size) if np.iterable(size) else ()
    if len(sides) != 2 or not all(isinstance(side, Integral) for side in sides):
        raise PisrError(f"size is {size!r}; give (width, height) in whole pixels")
    width, height = map(int, sides)
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE) or width * height > MAX_PIXELS:
        raise PisrError(
            f"the output's size would be {width}x{height}; give sides from 1 to {MAX_SIDE:,}, "
            f"with at most {MAX_PIXELS // 10**6:,} megapixels"
        )
    return width, height


def _out_shape(shape: tuple[int, ...], size: Size | None, scale: int) -> tuple[int, ...]:
    width, height = checked_size((shape[1] * scale, shape[0] * scale) if size is None else size)
    return height, width, *shape[2:]


def _check_samples(array: object, name: str) -> None:
    if not isinstance(array, np.ndarray):
        raise PisrError(f"{name} is a {type(array).__name__}; give a numpy array (numpy.asarray)")
    if array.dtype not in (np.uint8, np.uint16):
        raise PisrError(f"{name} has dtype {array.dtype}; convert it to uint8 or uint16")
    if array.size == 0:
        raise PisrError(f"{name} is empty, with shape {array.shape}; give at least one pixel")


def _peak(planes: Sequence[Array], bits: int | None) -> int:
    capacity = planes[0].itemsize * 8
    if bits is not None and not (isinstance(bits, Integral) and 8 <= bits <= capacity):
        raise PisrError(
            f"bits is {bits!r}, which {planes[0].dtype} samples cannot have; use {capacity}"
        )
    return (1 << int(bits or bits_in_use(planes))) - 1


def image_layout(image: Array, scale: int, size: Size | None, bits: int | None) -> Layout:
    _check_samples(image, "image")
    if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise PisrError(
            f"image has shape {image.shape}; give (H, W), (H, W, 3) RGB or (H, W, 4) RGBA"
        )
    out_shape = _out_shape(image.shape, size, scale)
    return Layout((image.shape,), (out_shape,), image.dtype, _peak([image], bits))


def _subsampling(planes: Sequence[Array]) -> tuple[int, int]:
    """Check a frame's planes, and return how many luma samples share a chroma one, each way."""
    for plane in planes:
        _check_samples(plane, "a plane")
    shapes = [plane.shape for plane in planes]
    if shapes and len(shapes[0]) == 2 and len({plane.dtype for plane in planes}) == 1:
        for down, across in ((2, 2), (1, 2), (1, 1)):
            size = ceil(shapes[0][0] / down), ceil(shapes[0][1] / across)
            if shapes[1:] in ([size, size], [(*size, 2)]):
                return down, across
    raise PisrError(
        f"planes of shapes {shapes} are not a YUV frame; give one dtype, with y as (H, W) and "
        "either u and v as (H/2, W/2) or uv as (H/2, W/2, 2), halves rounded up"
    )


def frame_layout(
    planes: Sequence[Array], scale: int, size: Size | None, siting: Siting, bits: int | None
) -> Layout:
    down, across = _subsampling(planes)
    if siting not in COSITED:
        raise PisrError(f"siting {siting!r} is unknown; {suggestion(str(siting), COSITED)}")
    luma = _out_shape(planes[0].shape, size, scale)
    chroma = ceil(luma[0] / down), ceil(luma[1] / across)
    return Layout(
        tuple(plane.shape for plane in planes),
        (luma, *(chroma + plane.shape[2:] for plane in planes[1:])),
        planes[0].dtype,
        _peak(planes, bits),
        (COSITED[siting][0] and down > 1, COSITED[siting][1] and across > 1),
    )


def outputs(
    layout: Layout, given: Sequence[Array] | None = None, inputs: Sequence[Array] = ()
) -> tuple[Array, ...]:
    """The caller's arrays for the result, checked, or new ones."""
    if given is None:
        return tuple(np.empty(shape, layout.dtype) for shape in layout.out_shapes)
    if len(given) != len(inputs):
        raise PisrError(f"out has {len(given)} planes; give {len(inputs)}, like the input")
    for out, shape in zip(given, layout.out_shapes, strict=True):
        _check_samples(out, "out")
        if out.shape != shape or out.dtype != layout.dtype or not out.flags.writeable:
            raise PisrError(
                f"out is {out.dtype} {out.shape}; give a writable {layout.dtype} {shape}"
            )
        if any(np.shares_memory(out, array) for array in inputs):
            raise PisrError("out overlaps the input; give it memory of its own")
    return tuple(given)
