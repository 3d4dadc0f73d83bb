"""Upscaler: the one class to learn."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from math import ceil

import numpy as np

from pisr.runtime import catalog, colour, tiling
from pisr.runtime.arrays import Array
from pisr.runtime.backends import SIZES_KEPT, is_tflite, open_backend
from pisr.runtime.casts import without_casts
from pisr.runtime.chroma import COSITED, Siting, enlarge_chroma
from pisr.runtime.errors import PisrError, suggestion
from pisr.runtime.metadata import read_info, read_model
from pisr.runtime.worker import Worker

Job = Callable[[Worker], None]

_MAX_DEFAULT_THREADS = 4
_TILE_PIXELS = 120_000
_WORKING_BYTES = 140_000_000 // SIZES_KEPT  # shared between the threads


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_THREADS)


class Upscaler:
    """Enlarges pictures and video frames. One instance may be shared between threads.

    `model` is a bundled name or the path of an exported .tflite or .onnx file. `threads` defaults
    to the number of cores, up to four. `tile_pixels` overrides how many input pixels the network
    takes at once, which changes speed and memory but not the 8-bit result.
    """

    def __init__(
        self,
        model: catalog.Model = catalog.DEFAULT_MODEL,
        threads: int | None = None,
        *,
        tile_pixels: int | None = None,
    ) -> None:
        for name, count in (("threads", threads), ("tile_pixels", tile_pixels)):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise PisrError(f"{name} is {count!r}; give a whole number of 1 or more")
        # The luma file, with colour interpolated here, is the faster one for every input.
        bundled = catalog.is_bundled(model)
        self.path = (
            catalog.bundled_file(str(model), "luma") if bundled else catalog.model_file(model)
        )
        self._content = read_model(self.path)
        self.info = read_info(self._content, self.path)
        if is_tflite(self._content):
            self._content = without_casts(self._content)
        self.scale = self.info.scale
        self.threads = threads or default_threads()
        self._margin = max(self.info.receptive_field // 2, colour.MARGIN)
        self._tile_pixels = tile_pixels
        self._idle = [self._new_worker()]
        self._fixed_size = self._idle[0].session.fixed_size
        self._slots = threading.Semaphore(self.threads)
        self._pool, self._pool_owner = ThreadPoolExecutor(self.threads), os.getpid()

    def __call__(self, image: Array, out: Array | None = None) -> Array:
        """Enlarge (H, W), (H, W, 3) RGB or (H, W, 4) RGBA, of uint8 or uint16.

        The result has the same type and layout. It is a new array unless `out` is given.
        """
        _check_samples(image, "image")
        if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
            raise PisrError(
                f"image has shape {image.shape}; give (H, W), (H, W, 3) RGB or (H, W, 4) RGBA"
            )
        out = _output(image, self._enlarged(image.shape), out, [image])
        planes = (image[..., 0], out[..., 0]) if image.shape[2:] == (1,) else (image, out)
        self._run(self._tile_jobs(*planes, np.iinfo(image.dtype).max))
        return out

    def frame(
        self,
        planes: Sequence[Array],
        out: Sequence[Array] | None = None,
        *,
        siting: Siting = "left",
        bits: int | None = None,
    ) -> tuple[Array, ...]:
        """Enlarge a YUV frame: (y, u, v) as in I420, or (y, uv) as in NV12, where uv is (h, w, 2).

        Planes may have any strides, and chroma may be subsampled or not. For uint16 planes, `bits`
        is how many of the low bits are in use. With `out`, a call allocates no frame-sized buffer.
        """
        subsampling = _subsampling(planes)
        luma, capacity = planes[0], planes[0].itemsize * 8
        if bits is not None and not 8 <= bits <= capacity:
            raise PisrError(
                f"bits is {bits}, which {luma.dtype} planes cannot have; use {capacity}"
            )
        if siting not in COSITED:
            raise PisrError(f"siting {siting!r} is unknown; {suggestion(str(siting), COSITED)}")
        if out is not None and len(out) != len(planes):
            raise PisrError(f"out has {len(out)} planes; give {len(planes)}, like the input")
        size = self._enlarged(luma.shape)
        chroma_size = tuple(ceil(side / step) for side, step in zip(size, subsampling, strict=True))
        shapes = [size, *(chroma_size + plane.shape[2:] for plane in planes[1:])]
        results = tuple(
            _output(luma, shape, None if out is None else out[index], planes)
            for index, shape in enumerate(shapes)
        )
        peak = (1 << (bits or capacity)) - 1

        def chroma(plane: Array, result: Array, worker: Worker) -> None:
            enlarge_chroma(plane, result, self.scale, subsampling, siting, peak, worker.scratch)

        jobs: list[Job] = [
            partial(chroma, *pair) for pair in zip(planes[1:], results[1:], strict=True)
        ]
        self._run(self._tile_jobs(luma, results[0], peak) + jobs)
        return results

    def _enlarged(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0] * self.scale, shape[1] * self.scale, *shape[2:]

    def _new_worker(self) -> Worker:
        return Worker(open_backend(self._content, self.path), self.scale)

    def _window(self, image: Array) -> tuple[int, int]:
        if self._fixed_size is not None:
            return self._fixed_size
        # Measured, roughly: XNNPACK keeps a pointer for every tap of every layer at every pixel.
        network_bytes = 40 + 64 * self._margin if is_tflite(self._content) else 1000
        pixel_bytes = network_bytes + 3 * image[0, 0].nbytes * self.scale**2
        height, width = image.shape[:2]
        pixels = min(_TILE_PIXELS, _WORKING_BYTES // (pixel_bytes * self.threads))
        pixels //= 1 + self._margin // min(height, width)  # a thin strip is mostly padding
        return tiling.window_size(
            height, width, self._margin, self._tile_pixels or pixels, self.threads
        )

    def _tile_jobs(self, image: Array, out: Array, peak: int) -> list[Job]:
        window = self._window(image)
        try:
            tiles = tiling.tiles((image.shape[0], image.shape[1]), window, self._margin, self.scale)
        except ValueError as error:
            raise PisrError(
                f"{self.path} takes only {window[1]}x{window[0]} pixels, which is too small to "
                f"tile with: {error}; export it with a larger --size"
            ) from error
        return [partial(Worker.upscale, image=image, out=out, tile=t, peak=peak) for t in tiles]

    @contextmanager
    def _worker(self) -> Iterator[Worker]:
        with self._slots:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = self._new_worker()
            yield worker
            # Not after an error, whose traceback may still hold the interpreter's memory.
            self._idle.append(worker)

    def _run(self, jobs: list[Job]) -> None:
        waiting = iter(jobs)

        def work() -> None:
            with self._worker() as worker:
                for job in waiting:
                    try:
                        job(worker)
                    except RuntimeError as error:  # LiteRT's one way to fail on a checked file
                        raise MemoryError(f"LiteRT cannot allocate a tile: {error}") from error

        if self._pool_owner != os.getpid():  # a fork copies the pool but not its threads
            self._pool, self._pool_owner = ThreadPoolExecutor(self.threads), os.getpid()
        helpers = []
        try:
            for _ in range(min(self.threads, len(jobs)) - 1):
                with suppress(RuntimeError):  # no thread can start, so this one does it all
                    helpers.append(self._pool.submit(work))
            work()
        finally:
            jobs.clear()  # after Ctrl-C, the helpers stop at their next tile
            for helper in helpers:
                if not helper.cancel():
                    helper.result()


def _check_samples(array: object, name: str) -> None:
    if not isinstance(array, np.ndarray):
        raise PisrError(f"{name} is a {type(array).__name__}; give a numpy array (numpy.asarray)")
    if array.dtype not in (np.uint8, np.uint16):
        raise PisrError(f"{name} has dtype {array.dtype}; convert it to uint8 or uint16")
    if array.size == 0:
        raise PisrError(f"{name} is empty, with shape {array.shape}; give at least one pixel")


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


def _output(
    like: Array, shape: tuple[int, ...], out: Array | None, inputs: Sequence[Array]
) -> Array:
    if out is None:
        return np.empty(shape, like.dtype)
    _check_samples(out, "out")
    if out.shape != shape or out.dtype != like.dtype or not out.flags.writeable:
        raise PisrError(f"out is {out.dtype} {out.shape}; give a writable {like.dtype} {shape}")
    if any(np.shares_memory(out, array) for array in inputs):
        raise PisrError("out overlaps the input; give it memory of its own")
    if shape[2:] == (4,) and not out[0].flags.c_contiguous:
        raise PisrError("out has gaps between its RGBA pixels; give an array with packed rows")
    return out
