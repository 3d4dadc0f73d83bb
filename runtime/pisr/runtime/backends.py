"""LiteRT and ONNX Runtime behind one interface: 8-bit (H, W, C) pixels in, and out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pisr.runtime.arrays import Array, Pixels, Scratch
from pisr.runtime.errors import PisrError, first_line, lacks_memory, needs_extra
from pisr.runtime.metadata import ModelInfo, has_metadata
from pisr.runtime.tiling import Area, Shape

SIZES_KEPT = 2
RESIZE_RUNS = 3  # an interpreter's first run at a new size costs about this many runs
_VNNI = 23, 28  # OpenCV's numbers for AVX-512 VNNI and AVX-VNNI


def _fill(tensor: Array, batch: Pixels) -> None:
    """Copy pixels into a tensor of the model's own type."""
    if tensor.dtype == np.uint8:
        tensor[...] = batch
    elif tensor.dtype == np.int8:
        np.bitwise_xor(batch, 128, out=tensor.view(np.uint8))
    else:
        np.divide(batch, 255, out=tensor, dtype=tensor.dtype)


class Backend(ABC):
    """One loaded image-to-image model, for one thread at a time."""

    channels: int
    fixed_size: tuple[int, int] | None  # (height, width), if the file takes only one size
    # Whether a pixel gets the same bytes in any tile. Floats may be summed in another order.
    exact = False
    _channels_first: bool

    def _read_shape(self, shape: Sequence[object]) -> None:
        self._scratch = partial(Scratch(), "result")
        self._channels_first = len(shape) == 4 and shape[3] not in (1, 3)
        dims = [dim if isinstance(dim, int) and dim > 0 else 0 for dim in shape]
        if len(dims) != 4 or dims[1 if self._channels_first else 3] not in (1, 3):
            raise ValueError(f"its input, of shape {list(shape)}, is not a grey or RGB image")
        self.channels = dims.pop(1 if self._channels_first else 3)
        self.fixed_size = (dims[1], dims[2]) if dims[1] and dims[2] else None

    def _as_batch(self, pixels: Pixels) -> Pixels:
        return (pixels.transpose(2, 0, 1) if self._channels_first else pixels)[None]

    def _as_pixels(self, tensor: Array) -> Pixels:
        if tensor.dtype == np.int8:
            tensor = np.bitwise_xor(tensor.view(np.uint8), 128, out=self._scratch(tensor.shape))
        elif tensor.dtype != np.uint8:
            tensor = np.multiply(tensor, 255, dtype=np.float32)
            tensor = np.rint(np.clip(tensor, 0, 255, out=tensor), out=tensor).astype(np.uint8)
        image: Pixels = tensor[0].transpose(1, 2, 0) if self._channels_first else tensor[0]
        return image

    @abstractmethod
    def feed(self, pixels: Pixels) -> None: ...

    @abstractmethod
    def invoke(self) -> None: ...

    @abstractmethod
    def result(self) -> Pixels:
        """The output. It may be the session's own memory: let go of it before the next call."""

    def cheapest_shape(self, tile: Shape) -> Shape:
        """The shape to pad a tile to, by repeating its edge."""
        return tile

    def copy_result(self, area: Area, out: Pixels) -> None:
        out[...] = self.result()[area]

    def bytes_per_pixel(self, info: ModelInfo) -> int:
        """Roughly how much working memory each pixel of a tile takes."""
        return 1000

    def run(self, pixels: Pixels) -> Pixels:
        self.feed(pixels)
        self.invoke()
        return self.result()

    def scale_at(self, height: int, width: int) -> int:
        """How much the model enlarges an image of this size; a ValueError if it does not."""
        shape = self.run(np.zeros((height, width, self.channels), np.uint8)).shape
        scale: int = shape[0] // height
        if not scale or shape != (height * scale, width * scale, self.channels):
            raise ValueError(f"it turns {width}x{height} pixels into shape {shape}")
        return scale


class LiteRtBackend(Backend):
    def __init__(self, content: bytes, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._load = partial(Interpreter, model_content=content, num_threads=threads)
        self._interpreter, self._exported = self._load(), has_metadata(content)
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()
        self._read_shape(self._input["shape_signature"].tolist())
        self.exact = np.issubdtype(self._input["dtype"], np.integer)
        self._interpreter.allocate_tensors()
        self._by_shape: dict[tuple[int, ...], Any] = {}  # the most recently used is last

    def _sized(self, shape: tuple[int, ...]) -> Any:
        """Resizing costs more than a frame does, so the last few sizes keep their interpreters."""
        if shape in self._by_shape:
            return self._by_shape.pop(shape)
        if len(self._by_shape) == SIZES_KEPT:
            interpreter = self._by_shape.pop(next(iter(self._by_shape)))
        else:
            interpreter = self._load() if self._by_shape else self._interpreter
        interpreter.resize_tensor_input(self._input["index"], shape)
        try:
            interpreter.allocate_tensors()
        except RuntimeError as error:
            # XNNPACK says the same of a size that a third-party model cannot take.
            if self._exported and "failed to reshape runtime" in str(error):
                raise MemoryError(f"LiteRT cannot allocate a tile of shape {shape}") from error
            raise
        return interpreter

    def bytes_per_pixel(self, info: ModelInfo) -> int:
        # XNNPACK keeps a pointer for every tap of every layer at every pixel. A U-shaped network
        # has fewer pixels in its deeper layers, but keeps wide features for its skips.
        return (40 if info.alignment == 1 else 200) + 64 * info.halo // info.alignment

    def feed(self, pixels: Pixels) -> None:
        batch = self._as_batch(pixels)
        self._interpreter = self._by_shape[batch.shape] = self._sized(batch.shape)
        _fill(self._interpreter.tensor(self._input["index"])(), batch)

    def invoke(self) -> None:
        self._interpreter.invoke()

    def result(self) -> Pixels:
        return self._as_pixels(self._interpreter.tensor(self._output["index"])())

    def copy_result(self, area: Area, out: Pixels) -> None:
        tensor = self._interpreter.tensor(self._output["index"])()
        if tensor.dtype == np.int8 and not self._channels_first:  # one pass, and not two
            np.bitwise_xor(tensor[0][area].view(np.uint8), 128, out=out)
        else:
            super().copy_result(area, out)


class BundledBackend(LiteRtBackend):
    """A bundled file pads by repeating the edge, so a tile can borrow a larger interpreter."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content, threads=1)
        self._recent: tuple[Shape, ...] = ()

    def cheapest_shape(self, tile: Shape) -> Shape:
        repeated, self._recent = tile in self._recent, (tile, *self._recent[: SIZES_KEPT - 1])
        if repeated:  # as in video, so it is worth an interpreter of its own
            return tile
        larger = [
            (height, width)
            for _, height, width, _ in self._by_shape
            if height >= tile[0] and width >= tile[1] and height * width < RESIZE_RUNS * prod(tile)
        ]
        return min(larger, key=prod, default=tile)


class OnnxBackend(Backend):
    def __init__(self, content: bytes, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
        with needs_extra("onnx", "running an ONNX file"):
            import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # Without VNNI, x86's fast int8 kernels overflow on full-range weights. The exact ones take
        # twice as long, and ONNX Runtime would use them with VNNI too.
        if not any(map(cv2.checkHardwareSupport, _VNNI)):
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        (self._input,) = self._session.get_inputs()
        element = self._input.type.removeprefix("tensor(").removesuffix(")")
        self._dtype = np.dtype("float32" if element == "float" else element)
        self._read_shape(self._input.shape)
        self.takes_planar_floats = self._channels_first and element == "float"

    def feed(self, pixels: Pixels) -> None:
        batch = self._as_batch(pixels)
        self._tensor = np.empty(batch.shape, self._dtype)
        _fill(self._tensor, batch)

    def invoke(self) -> None:
        try:
            self.outputs: list[Array] = self._session.run(None, {self._input.name: self._tensor})
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            if lacks_memory(error):
                raise MemoryError(first_line(error)) from error
            raise

    def result(self) -> Pixels:
        return self._as_pixels(self.outputs[0])


def is_tflite(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


@contextmanager
def wrap_backend_errors(path: Path) -> Iterator[None]:
    """Report a backend's failure as a fault of the model file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PisrError) or lacks_memory(error):
            raise
        raise PisrError(
            f"{path} cannot be run as an image-to-image model ({first_line(error)}); "
            "give a model with one grey or RGB input and output, or copy the file again"
        ) from error


def open_backend(content: bytes, path: Path, threads: int = 1) -> Backend:
    with wrap_backend_errors(path):
        return (LiteRtBackend if is_tflite(content) else OnnxBackend)(content, threads)
