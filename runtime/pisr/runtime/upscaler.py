"""Upscaler: the one class to learn."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pisr.runtime import arguments, catalog
from pisr.runtime.arguments import Layout, Size
from pisr.runtime.arrays import Array
from pisr.runtime.backends import BundledBackend, is_tflite, open_backend
from pisr.runtime.catalog import InputKind
from pisr.runtime.chroma import Siting
from pisr.runtime.engine import Engine
from pisr.runtime.metadata import read_info, read_model
from pisr.runtime.pool import default_threads
from pisr.runtime.progress import Progress, no_progress
from pisr.runtime.stream import Stream


class Upscaler:
    """Enlarges images and video frames. One instance may be shared between threads.

    `model` is a bundled name or the path of an exported .tflite or .onnx file. `threads` defaults
    to the number of cores, up to four. `strength` goes from 0, plain interpolation, through 1, the
    model, to 2. `tile_pixels` overrides how many input pixels the network takes at once, which
    changes speed and memory but not the 8-bit result.
    """

    def __init__(
        self,
        model: catalog.Model = catalog.DEFAULT_MODEL,
        threads: int | None = None,
        *,
        strength: float = 1.0,
        tile_pixels: int | None = None,
    ) -> None:
        arguments.check_count("threads", threads)
        arguments.check_count("tile_pixels", tile_pixels)
        arguments.check_strength(strength)
        self.threads, self.strength = threads or default_threads(), strength
        self._tile_pixels = tile_pixels
        self._name = str(model) if catalog.is_bundled(model) else None
        self._engines: dict[InputKind, Engine] = {}
        if self._name:
            self.path = catalog.bundled_file(self._name, "rgb")
            self.info = self._engine("rgb").info
        else:
            self.path = catalog.model_file(model).absolute()
            engine = self._load(Path(model))
            engine.backend()  # so that a file that cannot run fails here
            self._engines, self.info = {"rgb": engine, "luma": engine}, engine.info
        self.scale = self.info.scale

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy loads the model again, since interpreters and threads cannot be pickled."""
        remake = partial(type(self), strength=self.strength, tile_pixels=self._tile_pixels)
        return remake, (self._name or self.path, self.threads)

    def __call__(
        self,
        image: Array,
        out: Array | None = None,
        *,
        size: Size | None = None,
        bits: int | None = None,
        progress: Progress = no_progress,
    ) -> Array:
        """Enlarge (H, W), (H, W, 3) RGB or (H, W, 4) RGBA, of uint8 or uint16.

        The result has the same type and layout. It is a new array unless `out` is given. `size` is
        its (width, height), by default `scale` times the image's. For uint16, `bits` is how many
        of the low bits are in use, by default as few as hold the brightest sample.
        """
        layout = arguments.image_layout(image, self.scale, size, bits)
        return self._run(layout, [image], None if out is None else [out], progress)[0]

    def frame(
        self,
        planes: Sequence[Array],
        out: Sequence[Array] | None = None,
        *,
        size: Size | None = None,
        siting: Siting = "left",
        bits: int | None = None,
    ) -> tuple[Array, ...]:
        """Enlarge a YUV frame: (y, u, v) as in I420, or (y, uv) as in NV12, where uv is (h, w, 2).

        Planes may have any strides, and chroma may be subsampled or not. `size` is luma's. With
        `out`, a call allocates no frame-sized buffer.
        """
        return self._run(
            arguments.frame_layout(planes, self.scale, size, siting, bits), planes, out
        )

    def stream(self, size: Size | None = None) -> Stream:
        """For a run of images or frames: it skips what has not changed since the last one."""
        return Stream(self._engine_for, self.scale, size)

    def _run(
        self,
        layout: Layout,
        inputs: Sequence[Array],
        out: Sequence[Array] | None,
        progress: Progress = no_progress,
    ) -> tuple[Array, ...]:
        outputs = arguments.outputs(layout, out, inputs)
        return self._engine_for(layout).run(layout, inputs, outputs, progress)

    def _engine_for(self, layout: Layout) -> Engine:
        return self._engine("rgb" if layout.shapes[0][2:] in ((3,), (4,)) else "luma")

    def _engine(self, kind: InputKind) -> Engine:
        if kind not in self._engines:
            assert self._name is not None
            ready = catalog.has_int8_ends(self._name)
            path = (catalog.int8_ends_file if ready else catalog.bundled_file)(self._name, kind)
            self._engines.setdefault(kind, self._load(path, has_casts=not ready))
        return self._engines[kind]

    def _load(self, path: Path, has_casts: bool = True) -> Engine:
        content = read_model(path)
        info = read_info(content, path)
        if has_casts and is_tflite(content):
            from pisr.runtime.casts import without_casts  # LiteRT's schema is slow to import

            content = without_casts(content)
        return Engine(
            partial(BundledBackend, content)
            if self._name
            else partial(open_backend, content, path),
            info,
            self.threads,
            strength=self.strength,
            tile_pixels=self._tile_pixels,
            name=str(path),
        )
