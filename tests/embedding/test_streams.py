"""A stream gives the bytes of single calls, and rewrites only what a change can reach."""

import numpy as np
import pytest
from embedding.drivers import POISON
from embedding.frames import file_for, from_python, kind_of, noisy_frame
from support import gap


def edited(frame, random):
    """A copy with a few samples changed, each in one channel of one plane."""
    frame = [plane.copy() for plane in frame]
    for _ in range(random.integers(0, 6)):
        plane = frame[random.integers(len(frame))]
        plane[tuple(random.integers(plane.shape))] ^= 0x80
    return frame


@pytest.mark.parametrize("layout", ["RGB", "RGBA", "I420", "NV21"])
@pytest.mark.parametrize(
    ("model", "size", "strength"),
    [
        ("small-x2", (682, 182), 1),
        ("small-x2", (511, 137), 1.5),
        ("small-x4", (350, 46), 1),
        ("small-x2", (600, 200), 0),
        ("small-x2", (97, 23), 1),
        ("u-shaped", (682, 182), 1),
    ],
)
def test_every_change_reaches_the_output(library, u_shaped, layout, model, size, strength):
    path = u_shaped(kind_of(layout)) if model == "u-shaped" else file_for(model, layout)
    random, frames = np.random.default_rng(size[0]), [noisy_frame(layout, 341, 91)]
    for _ in range(9):
        frames.append(edited(frames[-1], random))
    made = library(path, layout, frames, size, mode="stream", strength=strength, threads=2)
    for frame, result in zip(frames, made.frames, strict=True):
        assert gap(result, from_python(path, frame, size, strength)) == 0


@pytest.mark.parametrize("layout", ["RGB", "NV12"])
def test_only_the_surroundings_of_a_change_are_rewritten(library, layout):
    first = noisy_frame(layout, 400, 300)
    second = [plane.copy() for plane in first]
    second[0][[10, 290], [10, 390]] ^= 0x80
    path = file_for("small-x2", layout)
    made = library(path, layout, [first, first, second], (800, 600), mode="marked")
    whole, repeated, corners = (np.mean(frame != POISON) for frame in made.frames)
    assert whole > 0.99
    assert repeated == 0
    assert 0 < corners < 0.05


@pytest.mark.parametrize("layout", ["RGB", "I420"])
def test_black_bars_that_come_and_go_give_the_right_bytes(library, layout):
    frames = [noisy_frame(layout, 90, 160, seed) for seed in range(14)]
    for frame in frames[:-1]:
        for plane in frame:
            plane[: len(plane) // 4] = plane[-len(plane) // 4 :] = 0
    frames[11][0][150, 40] = 255  # a subtitle
    made = library(file_for("small-x2", layout), layout, frames, (135, 240), mode="stream")
    for frame, result in zip(frames, made.frames, strict=True):
        assert gap(result, from_python("small-x2", frame, (135, 240))) == 0


@pytest.mark.parametrize("layout", ["RGBA", "I420"])
def test_frames_may_change_size(library, layout):
    sizes = [(60, 40), (40, 60), (40, 60), (400, 90), (1, 1), (60, 40)]
    frames = [noisy_frame(layout, *size) for size in sizes]
    made = library(file_for("small-x2", layout), layout, frames, (120, 80), mode="stream")
    for frame, result in zip(frames, made.frames, strict=True):
        assert gap(result, from_python("small-x2", frame, (120, 80))) == 0
