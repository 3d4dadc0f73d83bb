"""Run a file on its real interpreter, and refuse it unless it agrees with its source."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pisr.data import generated
from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import Backend, open_backend, wrap_backend_errors
from pisr.runtime.colour import luma
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import read_info

_SIZES = ((37, 53), (91, 67))  # odd, unless the alignment rounds them up
_RECALIBRATE = "give --calibrate a folder of typical images, or export with --precision float32"


class Limit(NamedTuple):
    """How far a file may be from its source, in 8-bit levels."""

    peak: float
    rms: float
    advice: str = "export with --precision float32, or in another format"

    def times(self, factor: float) -> "Limit":
        return self._replace(peak=self.peak * factor, rms=self.rms * factor)


FLOAT = Limit(1, 0.5)
INT8_FROM_SIMULATION = Limit(8, 0.5)  # one tie that rounds the other way grows through the layers
INT8_FROM_FLOAT = Limit(60, 3.5, _RECALIBRATE)
ONNX2TF_FLOAT = Limit(2, 0.5)
ONNX2TF_INT8 = Limit(100, 6, _RECALIBRATE)


def _samples(backend: Backend, alignment: int) -> Iterator[Pixels]:
    chart = generated.chart()
    chart = np.asarray(cv2.resize(chart, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    chart = np.atleast_3d(chart if backend.channels == 3 else luma(chart))[60:, 60:]
    aligned = [(h + -h % alignment, w + -w % alignment) for h, w in _SIZES]
    for height, width in [backend.fixed_size] if backend.fixed_size else aligned:
        yield crop_or_pad(chart, height, width)


def verify(content: bytes, path: Path, source: Callable[[Pixels], Pixels], limit: Limit) -> int:
    """The largest difference from `source`, in 8-bit levels. Raises if that is over the limit."""
    backend, peak = open_backend(content, path), 0
    for sample in _samples(backend, read_info(content, path).alignment):
        expected = source(sample)
        with wrap_backend_errors(path):
            actual = backend.run(sample).astype(np.int16)
        problem = f"it returns shape {actual.shape} in place of {expected.shape}"
        if actual.shape == expected.shape:
            difference = np.abs(actual - expected)
            peak = max(peak, int(difference.max()))
            rms = np.sqrt(np.square(difference, dtype=np.float32).mean())
            if peak <= limit.peak and rms <= limit.rms:
                continue
            problem = f"it differs from its source by up to {peak} levels, {rms:.1f} RMS"
        raise PisrError(f"{path} was not written: {problem}; {limit.advice}")
    return peak
