"""Run any model file: ours through Upscaler, other people's on the bare back end."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pisr.data.resize import crop_or_pad
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import Backend, open_backend, wrap_backend_errors
from pisr.runtime.engine import Engine
from pisr.runtime.errors import PisrError
from pisr.runtime.metadata import has_metadata, read_model
from pisr.runtime.upscaler import Upscaler

Upscale = Callable[[Pixels], Pixels]


def probe_scale(session: Backend, path: Path) -> int:
    with wrap_backend_errors(path):
        return session.scale_at(*session.fixed_size or (24, 32))


class Runner:
    """A file, loaded twice: `upscale` is end to end, and `session` is the model alone."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.path, content = path, read_model(path)
        self.ours = has_metadata(content)
        upscaler = Upscaler(path, threads) if self.ours else None  # first, to check the file
        self.session = open_backend(content, path, threads)
        self.scale = upscaler.scale if upscaler else probe_scale(self.session, path)
        self.upscale: Upscale = upscaler or Engine.untiled(self.session, self.scale)
        # A stranger's fixed-size file cannot be tiled, since its reach is unknown.
        self.can_score = self.ours or self.session.fixed_size is None

    def prepare(self, frame: Pixels) -> Pixels:
        """Feed the model a frame. Returns it, cut or mirrored if the file takes only one size."""
        session, fixed = self.session, self.session.fixed_size
        if fixed and not self.ours:
            try:  # many a TFLite file that states a size takes others too
                with wrap_backend_errors(self.path):
                    if session.scale_at(len(frame), frame.shape[1]) == self.scale:
                        fixed = session.fixed_size = None
            except PisrError:
                pass
        if fixed:
            frame = crop_or_pad(frame, *fixed)
        with wrap_backend_errors(self.path):
            session.run(
                np.broadcast_to(
                    np.atleast_3d(frame)[..., : session.channels],
                    (*frame.shape[:2], session.channels),
                )
            )
        return frame
