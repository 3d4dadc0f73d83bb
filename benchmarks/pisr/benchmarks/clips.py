"""Score on a video clip: shrink it, encode it, and compare the enlarged frames with its own."""

import gc
import json
import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, tee
from pathlib import Path
from statistics import fmean

import av
import numpy as np
from av.filter import Graph

from pisr.benchmarks import metrics
from pisr.benchmarks.candidates import Candidate
from pisr.benchmarks.results import Score
from pisr.benchmarks.runner import Planes, packed_i420
from pisr.data import degradations
from pisr.data.resize import crop_to_multiple
from pisr.media.video.enlarging import planes_of
from pisr.media.video.opening import open_input, videos_of, wrap_read_errors
from pisr.runtime.arrays import Array, Pixels
from pisr.runtime.errors import PisrError

_MIN_SIDE = 32  # of a shrunk frame
# These settings make an encode repeat to the bit.
_ENCODERS: dict[str, tuple[str, dict[str, str]]] = {
    "h264": ("libx264", {"x264-params": "cpu-independent=1"}),
    "hevc": ("libx265", {"x265-params": "log-level=none:pools=none:frame-threads=1"}),
    "vp9": ("libvpx-vp9", {"b": "0", "cpu-used": "2"}),
}


def _planes(frame: av.VideoFrame) -> Planes:
    """The 8-bit 4:2:0 planes of any frame."""
    return tuple(planes_of(frame.reformat(format="yuv420p")))


def _frame(planes: Planes, number: int, rate: Fraction = Fraction(30)) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(packed_i420(planes), "yuv420p")
    frame.pts, frame.time_base = number, 1 / rate
    return frame


def _round_trip(frames: Iterator[Planes], codec: str, crf: int, rate: Fraction) -> Iterator[Planes]:
    """Encode at a constant rate factor, and decode."""
    first = next(frames)
    library, options = _ENCODERS[codec]
    encoder = av.CodecContext.create(library, "w")
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = first[0].shape
    encoder.pix_fmt, encoder.framerate, encoder.time_base = "yuv420p", rate, 1 / rate
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {"crf": str(crf), **options}
    inputs = (_frame(planes, n, rate) for n, planes in enumerate(chain([first], frames)))
    packets = (packet for frame in chain(inputs, [None]) for packet in encoder.encode(frame))
    return (_planes(frame) for packet in chain(packets, [None]) for frame in decoder.decode(packet))


class _Vmaf:
    """VMAF-NEG, the model that does not reward mere sharpening. It reads only luma."""

    def __init__(self, height: int, width: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="pisr-vmaf-")
        self._log, self._graph = Path(self._folder.name, "log.json"), Graph()
        vmaf = self._graph.add(
            "libvmaf", model="version=vmaf_v0.6.1neg", log_fmt="json", log_path=str(self._log)
        )
        self._sources = [
            self._graph.add_buffer(None, width, height, "yuv420p", time_base=Fraction(1, 30))
            for _ in range(2)
        ]
        for pad, source in enumerate(self._sources):
            source.link_to(vmaf, 0, pad)
        vmaf.link_to(self._graph.add("buffersink"))
        self._graph.configure()
        self._chroma, self._count = np.full((height // 2, width // 2), 128, np.uint8), 0

    def _push(self, frames: Iterable[av.VideoFrame | None]) -> None:
        for source, frame in zip(self._sources, frames, strict=True):
            source.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                self._graph.pull()

    def add(self, output: Pixels, truth: Pixels) -> None:
        self._push(_frame((y, self._chroma, self._chroma), self._count) for y in (output, truth))
        self._count += 1

    def mean(self) -> float:
        self._push([None, None])
        del self._sources, self._graph  # libvmaf writes its log when the filter is freed
        gc.collect()
        with self._folder:
            return float(json.loads(self._log.read_text())["pooled_metrics"]["vmaf"]["mean"])


class ClipScorer:
    """Runs one candidate on a clip's YUV frames, and scores their luma."""

    def __init__(self, candidate: Candidate) -> None:
        self._candidate, self._errors, self._changes = candidate, list[float](), list[float]()
        self._last_error: Array | None = None

    def add(self, low: Planes, high: Pixels) -> Pixels:
        """Returns the candidate's output."""
        each, border = self._candidate, self._candidate.scale
        assert each.upscale is not None
        output = each.upscale_frame(low) if each.upscale_frame else each.upscale(low[0])
        error = (output.astype(np.int16) - high)[border:-border, border:-border]
        if self._last_error is None:
            self._vmaf = _Vmaf(*high.shape)
        else:
            self._changes.append(metrics.squared_error(error, self._last_error))
        self._errors.append(metrics.squared_error(error, np.zeros_like(error)))
        self._last_error = error
        self._vmaf.add(output, high)
        return output

    def total(self) -> Score:
        # The errors are pooled first, or a few black frames would outweigh the rest.
        return Score(
            metrics.psnr_db(fmean(self._errors)),
            vmaf_neg=self._vmaf.mean(),
            flicker_levels=math.sqrt(fmean(self._changes)) if self._changes else None,
        )


@dataclass(frozen=True)
class Clip:
    name: str
    degradation: str
    path: Path
    frames: int  # at most, from the start
    scorer = ClipScorer

    def __post_init__(self) -> None:
        if self.degradation not in degradations.RESIZERS and self._encoding() is None:
            raise PisrError(
                f"{self.path} is a clip, and {self.degradation} is for images; "
                "give a video codec and its CRF, such as h264-26, hevc-28 or vp9-45"
            )

    def __len__(self) -> int:
        return self.frames

    def _encoding(self) -> tuple[str, int] | None:
        match = re.fullmatch(r"(h264|hevc|vp9)-?(\d*)", self.degradation)
        return match and (match[1], int(match[2] or 27))

    def _sources(self, frames: Iterator[av.VideoFrame], scale: int) -> Iterator[Planes]:
        """The frames, cropped so that their shrunk copies have even sides."""
        decoded = islice(frames, self.frames)
        first = next(decoded, None)
        if first is None or min(first.height, first.width) < _MIN_SIDE * scale:
            raise PisrError(
                f"{self.path} has no frames of {_MIN_SIDE * scale} pixels a side; use a larger clip"
            )
        for frame in chain([first], decoded):
            y, *chroma = _planes(frame.reformat(first.width, first.height))
            height, width = crop_to_multiple(y, 2 * scale).shape
            yield y[:height, :width], *(plane[: height // 2, : width // 2] for plane in chroma)

    def pairs(self, scale: int) -> Iterator[tuple[Planes, Pixels]]:
        """Each small frame, with its chroma sited in the centre, and the luma that it came from."""
        encoding = self._encoding()
        downscaler = "bicubic" if encoding else self.degradation
        with open_input(self.path, self.path) as container, wrap_read_errors(self.path):
            if not (videos := videos_of(container)):
                raise PisrError(f"{self.path} has no video that can be decoded; give a video file")
            truths, sources = tee(self._sources(container.decode(videos[0]), scale))
            lows: Iterator[Planes] = (
                tuple(degradations.shrink(plane, scale, downscaler) for plane in planes)
                for planes in sources
            )
            if encoding:
                rate = videos[0].guessed_rate or Fraction(30)
                lows = _round_trip(lows, *encoding, Fraction(rate.numerator, rate.denominator))
            for low, truth in zip(lows, truths, strict=True):
                yield low, np.ascontiguousarray(truth[0])
