"""Run a file on its real interpreter, and refuse it unless it agrees with its source."""

from collections.abc import Callable, Iterator, Sequence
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
_MAX_IMAGES = 8
_RECALIBRATE = "give --calibrate a folder of typical images, or export with --precision float32"


class Limit(NamedTuple):
    """How far a file may be from its source, in 8-bit levels."""

    peak: float
    rms: float
    advice: str = "export with --precision float32, or in another format"

    def times(self, factor: float) -> "Limit":
        return self._replace(peak=self.peak * factor, rms=self.rms * factor)


FLOAT = Limit(1, 0.5)
INT8_FROM_SIMULATION = Limit(8, 0.4)  # one tie that rounds the other way grows through the layers
INT8_FROM_FLOAT = Limit(90, 3, _RECALIBRATE)
ONNX2TF_FLOAT = Limit(2, 0.5)
ONNX2TF_INT8 = Limit(90, 4, _RECALIBRATE)  # a third-party model was not designed for int8


def small_chart() -> Pixels:
    half = cv2.resize(generated.chart(), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(half, np.uint8)[60:, 60:]


def _samples(backend: Backend, alignment: int, images: Sequence[Pixels]) -> Iterator[Pixels]:
    aligned = [(h + -h % alignment, w + -w % alignment) for h, w in _SIZES]
    for image in images[:: len(images) // _MAX_IMAGES + 1]:
        image = np.atleast_3d(luma(image)) if image.shape[2] > backend.channels else image
        for size in [backend.fixed_size] if backend.fixed_size else aligned:
            yield np.broadcast_to(crop_or_pad(image, *size), (*size, backend.channels))


def verify(
    content: bytes,
    path: Path,
    source: Callable[[Pixels], Pixels],
    limit: Limit,
    images: Sequence[Pixels] = (),
) -> int:
    """The largest difference from `source`, in 8-bit levels. Raises if that is over the limit.

    It is measured on some of the (H, W, C) `images`, or else on a test chart.
    """
    backend, differences = open_backend(content, path), []
    for sample in _samples(backend, read_info(content, path).alignment, images or [small_chart()]):
        expected = source(sample)
        with wrap_backend_errors(path):
            actual = backend.run(sample).astype(np.float32)
        if actual.shape != expected.shape:
            raise PisrError(
                f"{path} was not written: it returns shape {actual.shape} in place of "
                f"{expected.shape}; choose another format or converter"
            )
        differences.append(np.abs(actual - expected).ravel())
    difference = np.concatenate(differences)
    peak, rms = difference.max(), np.sqrt(np.square(difference).mean())
    if peak > limit.peak or rms > limit.rms:
        raise PisrError(
            f"{path} was not written: it differs from its source by up to {peak:.0f} levels, "
            f"{rms:.1f} RMS; {limit.advice}"
        )
    return int(peak)
