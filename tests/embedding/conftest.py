"""The cases on which Python, C and Java must agree to the byte."""

from pathlib import Path
from typing import NamedTuple

import ai_edge_litert
import numpy as np
import pytest
from support import noise

from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file

# (model, height, width, padding between rows)
CASES = [
    ("small-x2", 1, 1, 0),
    ("small-x2", 37, 53, 11),
    ("small-x2", 1, 700, 0),
    ("small-x2", 331, 333, 3),
    ("small-x3", 661, 7, 5),
    ("small-x4", 19, 340, 0),
    ("large-x2", 9, 645, 1),
]


class Case(NamedTuple):
    model: Path
    pixels: np.ndarray
    padding: int
    expected: np.ndarray


@pytest.fixture(
    params=[(*case, kind) for case in CASES for kind in ("rgb", "luma")],
    ids=lambda values: "-".join(map(str, values)),
)
def case(request):
    name, height, width, padding, kind = request.param
    path, pixels = bundled_file(name, kind), noise(height, width, *[3] * (kind == "rgb"))
    return Case(path, pixels, padding, Upscaler(path)(pixels))


@pytest.fixture(scope="session")
def litert():
    return Path(ai_edge_litert.__file__).with_name("libLiteRt.so")
