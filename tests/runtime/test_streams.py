"""A stream gives the bytes of a fresh call, and runs the network only where they may change."""

from math import prod

import numpy as np
import pytest
from support import gap, noise

from pisr.runtime import PisrError, Upscaler
from pisr.runtime.backends import LiteRtBackend


def edits(image, count, seed=0):
    """Frames that differ by nothing, a sample, a corner, a box or everything; all in one array."""
    random, (height, width) = np.random.default_rng(seed), image.shape[:2]
    yield image
    for step in range(count):
        y, x, tall, wide = (int(random.integers(n)) for n in (height, width) * 2)
        areas = [np.s_[:0], np.s_[y, x], np.s_[-1:, -1:], np.s_[:1, x : x + 3], np.s_[y::37, x::41]]
        areas += [np.s_[y : y + tall, x : x + wide], np.s_[y : y + 9, x : x + 70], np.s_[:]]
        area = areas[step % len(areas)]
        image[area] = noise(*np.shape(image[area]), seed=step + 1, dtype=image.dtype)
        yield image


def assert_same_as_fresh(upscale, frames, size=None):
    stream = upscale.stream(size=size)
    for frame in frames:
        assert gap(stream(frame), upscale(frame, size=size)) == 0


@pytest.fixture
def fed(monkeypatch):
    """The pixels of each tile that the network is given."""
    pixels, feed = [], LiteRtBackend.feed
    monkeypatch.setattr(
        LiteRtBackend,
        "feed",
        lambda self, tile: (pixels.append(prod(tile.shape[:2])), feed(self, tile)),
    )
    return pixels


@pytest.mark.parametrize(
    ("model", "channels", "dtype", "size", "strength"),
    [
        ("small-x2", (3,), np.uint8, None, 1),
        ("small-x2", (), np.uint8, (315, 231), 1),
        ("tiny-x2", (1,), np.uint8, (1000, 90), 1.7),
        ("small-x3", (4,), np.uint8, (473, 347), 0.5),
        ("tiny-x2", (4,), np.uint8, None, 0),
        ("tiny-x2", (4,), np.uint8, (33, 21), 1),
        ("tiny-x2", (4,), np.uint16, (301, 201), 1),
        ("small-x3", (3,), np.uint16, None, 1),
        ("small-x4", (), np.uint16, None, 1),
    ],
)
def test_images_match_fresh_calls(model, channels, dtype, size, strength):
    image = noise(154, 210, *channels, dtype=dtype)
    if channels == (4,):
        image[20:90, 30:150, 3] = 0
    upscale = Upscaler(model, 2, strength=strength, tile_pixels=12_000)
    assert_same_as_fresh(upscale, edits(image, 16), size)


@pytest.mark.parametrize("size", [None, (200, 171)])
@pytest.mark.parametrize("channels", [(), (4,)])
def test_a_u_shaped_colour_model_matches_fresh_calls(u_shaped, channels, size):
    assert_same_as_fresh(Upscaler(u_shaped, 1), edits(noise(131, 157, *channels), 16), size)


@pytest.mark.parametrize(
    "options", [{"size": (64, 48)}, {"precision": "float32"}, {"file_format": "onnx"}], ids=str
)
def test_other_kinds_of_file_match_fresh_calls(exported, options):
    upscale = Upscaler(exported("tiny-x2", **options), 1, tile_pixels=4000)
    assert_same_as_fresh(upscale, edits(noise(90, 130, 3), 8))


@pytest.mark.parametrize(
    ("size", "siting"), [(None, "left"), ((301, 227), "topleft"), ((40, 30), "left")]
)
@pytest.mark.parametrize("chroma", [[(76, 101)] * 2, [(76, 101, 2)], [(151, 201)] * 2])
def test_frames_match_fresh_calls(chroma, size, siting):
    upscale = Upscaler("tiny-x2")
    stream = upscale.stream(size=size)
    shapes = enumerate([(151, 201), *chroma])
    for planes in zip(*(edits(noise(*shape), 16, seed) for seed, shape in shapes), strict=True):
        fresh = upscale.frame(planes, size=size, siting=siting)
        assert not any(map(gap, stream.frame(planes, siting=siting), fresh))


@pytest.mark.parametrize("size", [None, (50, 40)])
def test_frames_may_change_size_kind_and_depth(size):
    deep = noise(20, 30, dtype=np.uint16) >> 6
    brighter = deep.copy()
    brighter[0, 0] = 4000
    frames = [noise(20, 30), noise(30, 20), noise(30, 20, 3), noise(1, 1, 3), deep, brighter, deep]
    assert_same_as_fresh(Upscaler("tiny-x2"), frames, size)


def test_a_pointer_and_a_clock_cost_under_a_tenth_and_a_repeat_nothing(fed):
    stream, desktop = Upscaler(threads=1).stream(), noise(720, 1280, 3)
    stream(desktop)
    whole = sum(fed)
    fed.clear()
    stream(desktop)
    assert not fed
    desktop[300:324, 500:540] ^= 1
    desktop[700:714, 1200:1260] ^= 1
    stream(desktop)
    assert 0 < sum(fed) < whole / 20


def test_moving_video_costs_no_more_and_black_bars_are_free(fed):
    upscale = Upscaler("tiny-x2", 1)
    upscale(noise(360, 640))
    whole = sum(fed)
    for bar, share in ((0, 1), (60, 0.75)):
        stream = upscale.stream()
        for seed in range(16):
            frame = np.pad(noise(360 - 2 * bar, 640, seed=seed), ((bar, bar), (0, 0)))
            fed.clear()
            result = stream(frame)
        assert sum(fed) <= whole * share
        assert gap(result, upscale(frame)) == 0


def test_a_result_cannot_be_drawn_on():
    with pytest.raises(ValueError, match="read-only"):
        Upscaler().stream()(noise(8, 8))[0, 0] = 0


def test_a_stream_recovers_from_an_interrupted_or_a_bad_frame(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    upscale, second = Upscaler(threads=1), noise(30, 30, seed=1)
    stream = upscale.stream()
    stream(noise(30, 30))
    with monkeypatch.context() as patch:
        patch.setattr(LiteRtBackend, "invoke", interrupt)
        with pytest.raises(KeyboardInterrupt):
            stream(second)
    with pytest.raises(PisrError, match="float64"):
        stream(np.zeros((30, 30)))
    assert gap(stream(second), upscale(second)) == 0
