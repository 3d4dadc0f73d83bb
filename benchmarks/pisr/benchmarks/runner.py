"""Run any model file: pisr's through Upscaler, and third-party ones on the bare backend."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pisr.data.resize import crop_or_pad
from pisr.export.delegation import delegation
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import Backend, is_tflite, open_backend, wrap_backend_errors
from pisr.runtime.engine import Engine
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import has_metadata, read_model
from pisr.runtime.upscaler import Upscaler

Upscale = Callable[[Pixels], Pixels]
Planes = tuple[Pixels, ...]  # Y, U and V

_LITERT_BACKENDS = {
    "whole": "LiteRT XNNPACK",
    "partial": "LiteRT partly XNNPACK",
    "none": "LiteRT built-in",
}


def packed_i420(planes: Planes) -> Pixels:
    """One array, as OpenCV and PyAV take it."""
    return np.concatenate([plane.ravel() for plane in planes]).reshape(-1, planes[0].shape[1])


def probe_scale(backend: Backend, path: Path) -> int:
    with wrap_backend_errors(path):
        return backend.scale_at(*backend.fixed_size or (24, 32))


class Runner:
    """A model file: `upscale` runs it end to end, and `backend` is the stock interpreter alone."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.path, self._content = path, read_model(path)
        # Upscaler comes first, since it checks the file before any interpreter sees it.
        self.upscaler = Upscaler(path, threads) if has_metadata(self._content) else None
        self.backend = open_backend(self._content, path, threads)
        self.scale = self.upscaler.scale if self.upscaler else probe_scale(self.backend, path)
        self._engine: Upscale = self.upscaler or Engine.untiled(self.backend, self.scale)
        # A third-party file of a fixed size cannot be tiled, since its receptive field is unknown.
        self.can_score = self.upscaler is not None or self.backend.fixed_size is None

    def upscale(self, image: Pixels) -> Pixels:
        with wrap_backend_errors(self.path):
            return self._engine(image)

    def describe_backend(self) -> str:
        if not is_tflite(self._content):
            return "ONNX Runtime CPU"
        return _LITERT_BACKENDS[delegation(self._content)]

    def prepare(self, frame: Pixels) -> Pixels:
        """Run the backend once, ready to be timed.

        Returns the frame, cropped or padded if the file does not take its size.
        """
        backend, (height, width) = self.backend, frame.shape[:2]
        if backend.fixed_size and self.upscaler is None:
            # Many a TFLite file that states a size takes others too.
            with suppress(PisrError), wrap_backend_errors(self.path):
                if backend.scale_at(height, width) == self.scale:
                    backend.fixed_size = None
        if backend.fixed_size:
            frame = crop_or_pad(frame, *backend.fixed_size)
        batch = np.atleast_3d(crop_or_pad(frame, *self.input_shape(frame)))[..., : backend.channels]
        with wrap_backend_errors(self.path):
            backend.run(np.broadcast_to(batch, (*batch.shape[:2], backend.channels)))
        return frame

    def input_shape(self, frame: Pixels) -> tuple[int, int]:
        """The (height, width) that the backend takes for this frame."""
        if self.backend.fixed_size:
            return self.backend.fixed_size
        alignment = self.upscaler.info.alignment if self.upscaler else 1
        height, width = (side + -side % alignment for side in frame.shape[:2])
        return height, width
