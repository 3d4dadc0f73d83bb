"""16-bit samples through an 8-bit network."""

from collections.abc import Sequence

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Scratch

_DEPTHS = 8, 10, 12, 14, 16  # few, so that frames of one clip seldom differ


def _brightest(plane: Array) -> int:
    if plane.shape[2:] == (4,):
        return int(plane[..., :3].max(initial=0, where=plane[..., 3:] > 0))
    return int(plane.max())


def bits_in_use(planes: Sequence[Array]) -> int:
    """The least of the usual depths that holds every visible sample."""
    if planes[0].itemsize == 1:
        return 8
    if _brightest(planes[0][::16, ::16]) >> _DEPTHS[-2]:  # saves reading it all
        return 16
    brightest = max(map(_brightest, planes))
    return next(bits for bits in _DEPTHS if brightest < 1 << bits)


def to_8_bits(deep: Array, peak: int, scratch: Scratch) -> Array:
    return cv2.convertScaleAbs(deep, scratch("8 bits", deep.shape), 255 / peak)


def _widened(shallow: Array, peak: int, out: Array) -> Array:
    return cv2.addWeighted(shallow, peak / 255, shallow, 0, 0, out, cv2.CV_16U)


def restore_depth(deep: Array, small: Array, big: Array, peak: int, scratch: Scratch) -> Array:
    """Interpolate `deep` at full precision, but take `big` where the network added detail.

    `small` and `big` are the network's 8-bit input and output.
    """
    result, plain = (scratch(name, big.shape, np.uint16) for name in ("big 16 bits", "plain"))
    rounded = _widened(small, peak, scratch("rounded", small.shape, np.uint16))
    for source, target in ((deep, result), (rounded, plain)):
        cv2.resize(source, big.shape[1::-1], target, interpolation=cv2.INTER_LINEAR)
    band = max(1, 100_000 // big[0].size)  # rows at a time, which stay in the cache
    for top in range(0, len(big), band):
        smooth, shallow, base = (
            x[top : top + band].reshape(-1, big[0].size) for x in (result, big, plain)
        )
        detail = cv2.absdiff(to_8_bits(base, peak, scratch), shallow, scratch("gap", base.shape))
        # One level of difference is 8-bit rounding, which would draw bands across a smooth ramp.
        cv2.threshold(detail, 1, 0, cv2.THRESH_TOZERO, detail)
        cv2.copyTo(_widened(shallow, peak, base), detail, smooth)
    return result
