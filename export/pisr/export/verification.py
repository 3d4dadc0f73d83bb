"""Run a file on its real interpreter, and refuse it unless it agrees with its source."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from pisr.data import generated
from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import open_backend, wrap_backend_errors
from pisr.runtime.colour import luma
from pisr.runtime.errors import PisrError

Run = Callable[[Pixels], Pixels]
INT8_RMS_LEVELS = 6.0  # further than this from the float model, int8 has gone wrong
_ODD_SIZES = ((37, 53), (91, 67))


def _samples(channels: int, fixed_size: tuple[int, int] | None, alignment: int) -> Iterator[Pixels]:
    chart = generated.chart()
    chart = np.asarray(cv2.resize(chart, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    chart = np.atleast_3d(chart if channels == 3 else luma(chart))[60:, 60:]
    for height, width in (
        [fixed_size] if fixed_size else -(-np.array(_ODD_SIZES) // alignment) * alignment
    ):
        yield crop_or_pad(chart, height, width)


def verify(
    content: bytes, path: Path, alignment: int, source: Run, *, max_levels: int, rms_levels: float
) -> int:
    """The largest difference from `source`, in 8-bit levels. Raises if either limit is passed."""
    session, largest = open_backend(content, path), 0
    for sample in _samples(session.channels, session.fixed_size, alignment):
        expected = source(sample)
        with wrap_backend_errors(path):
            actual = session.run(sample).astype(np.int16)
        problem = f"it returns shape {actual.shape} in place of {expected.shape}"
        if actual.shape == expected.shape:
            difference = np.abs(actual - expected)
            largest = max(largest, int(difference.max()))
            rms = np.sqrt(np.square(difference, dtype=np.float32).mean())
            if largest <= max_levels and rms <= rms_levels:
                continue
            problem = f"it differs from its source by up to {largest} levels, {rms:.1f} RMS"
        raise PisrError(
            f"{path} was not written: {problem}; for int8, give --calibrate a folder of typical "
            "pictures, or else export with --precision float32"
        )
    return largest
