"""Which model a file gets, and the Upscalers that a batch shares."""

import os
import threading
from functools import cache

import numpy as np

from pisr.media.options import Options
from pisr.runtime import catalog
from pisr.runtime.upscaler import Upscaler

_STARTING = threading.Lock()


@cache
def _start_litert_quietly() -> None:
    """LiteRT announces its delegate once in a process, and has no switch for that."""
    upscale, original = Upscaler("tiny-x2", threads=1), os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:  # noqa: PTH123
            os.dup2(sink.fileno(), 2)
        upscale(np.zeros((1, 1), np.uint8))
    finally:
        os.dup2(original, 2)
        os.close(original)


class Models:
    def __init__(self, options: Options) -> None:
        with _STARTING:
            _start_litert_quietly()
        self._options = options
        self._loaded: dict[str, Upscaler] = {}
        self._is_family = options.model in catalog.FAMILIES
        # What to enlarge by when neither a scale nor a size is given.
        self.default_scale = 2 if self._is_family else self.choose(2, "light")[1].scale

    def choose(self, ratio: float, level: catalog.Level) -> tuple[str, Upscaler]:
        """The name and Upscaler to enlarge by `ratio`."""
        name = str(self._options.model)
        if self._is_family:
            name = catalog.member(name, ratio, level)
        if name not in self._loaded:
            self._loaded.setdefault(name, self._load(name))  # another thread may be first
        return name, self._loaded[name]

    def _load(self, name: str) -> Upscaler:
        options = self._options
        model = name if self._is_family else options.model
        return Upscaler(model, options.threads, strength=options.strength)
