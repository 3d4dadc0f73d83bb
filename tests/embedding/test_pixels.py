"""C and Java give Python's bytes: on noise, over whole planes, and up to the edges."""

import numpy as np
import pixels_reference
import pytest
from embedding.drivers import DriverError, packed
from embedding.frames import LAYOUTS, file_for, from_python, kind_of, noisy_frame
from support import gap, spoilt, stock

from pisr.runtime.catalog import int8_ends_file
from pisr.runtime.metadata import read_info, with_checksum

# (model, input size, output size, strength)
CASES = [
    ("small-x2", (1, 1), (2, 2), 1),
    ("small-x2", (53, 37), (106, 74), 1),
    ("small-x2", (700, 1), (1400, 2), 1),
    ("small-x2", (333, 331), (666, 662), 1),
    ("small-x3", (7, 661), (21, 1983), 1),
    ("small-x4", (340, 19), (1360, 76), 1),
    ("large-x2", (645, 9), (1290, 18), 1),
    ("small-x2", (400, 30), (600, 45), 1),
    ("small-x3", (21, 350), (47, 787), 0.5),
    ("small-x4", (345, 11), (380, 7), 1),
    ("tiny-x2", (341, 6), (1900, 31), 2),
    ("small-x2", (341, 16), (682, 32), 0.3),
    ("small-x2", (341, 16), (700, 33), 0),
    ("small-x2", (341, 16), (341, 16), 1),
    ("small-x2", (700, 40), (233, 13), 1),
    ("small-x2", (700, 40), (1, 1), 1),
    ("small-x2", (40, 340), (90, 100), 1),
]


@pytest.mark.parametrize("layout", ["RGB", "RGBA", "I420", "NV21"])
@pytest.mark.parametrize(("name", "source", "size", "strength"), CASES)
def test_the_bytes_are_those_of_pythons_call_by_name(library, layout, name, source, size, strength):
    frame = noisy_frame(layout, *source)
    made = library(file_for(name, layout), layout, [frame], size, strength=strength, padding=3)
    assert gap(made.frames[0], from_python(name, frame, size, strength)) == 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_bytes_are_those_of_the_reference_at_random_sizes(library, layout):
    random = np.random.default_rng(LAYOUTS.index(layout))
    for seed in range(20):
        source, size = (tuple(random.integers(1, most, 2).tolist()) for most in (24, 70))
        name, strength = f"small-x{random.integers(2, 5)}", random.choice([0, 0.37, 1, 1, 1.9])
        frame, path = noisy_frame(layout, *source, seed), file_for(name, layout)
        if len(frame) == 1:
            expected = [pixels_reference.image(path, frame[0], size, strength)]
        else:
            expected = pixels_reference.frame(path, frame, size, strength)
        model = int8_ends_file(name, kind_of(layout)) if seed % 2 else path
        made = library(model, layout, [frame], size, strength=strength)
        assert gap(made.frames[0], packed(expected)) == 0, (name, source, size, strength)


@pytest.mark.parametrize("layout", ["RGB", "RGBA", "NV12"])
@pytest.mark.parametrize("size", [(742, 150), (555, 113)])
def test_a_u_shaped_colour_model_tiles_without_seams(library, u_shaped, layout, size):
    path, frame = u_shaped(kind_of(layout)), noisy_frame(layout, 371, 75)
    whole = pixels_reference.image(path, frame[0], size)
    made = library(path, layout, [frame], size, threads=3)
    assert gap(made.frames[0][: whole.size], whole.ravel()) == 0


def test_a_misaligned_tile_would_show_in_that_model(u_shaped):
    path, (pixels,) = u_shaped("rgb"), noisy_frame("RGB", 140, 8)
    assert read_info(path.read_bytes(), path).alignment == 4
    shifted = [stock(path, pixels[:, n : n + 128])[:, 100 - 2 * n : 150 - 2 * n] for n in (0, 2, 4)]
    assert gap(shifted[0], shifted[1]) > 0 == gap(shifted[0], shifted[2])


@pytest.mark.parametrize("layout", ["RGBA", "NV21"])
def test_a_second_thread_does_work_and_changes_no_byte(library, layout):
    frame, path = noisy_frame(layout, 400, 300), file_for("small-x2", layout)
    one, two = (library(path, layout, [frame], (600, 450), threads=n, repeats=8) for n in (1, 2))
    assert gap(one.frames[0], two.frames[0]) == 0
    assert one.shared < 0.01
    assert two.shared > 0.1


@pytest.mark.parametrize("layout", ["RGB", "I420"])
@pytest.mark.parametrize("mode", ["single", "stream"])
@pytest.mark.parametrize("size", [(0, 8), (8, -8), (2**31 - 1, 2**31 - 1), (1_000_001, 1)])
def test_an_impossible_size_is_refused(library, layout, mode, size):
    with pytest.raises(DriverError, match=f"{size[0]}x{size[1]}"):
        library(file_for("small-x2", layout), layout, [noisy_frame(layout, 4, 4)], size, mode=mode)


@pytest.mark.parametrize("strength", [-0.1, 2.1, "NaN"])
def test_an_impossible_strength_is_refused(library, strength):
    with pytest.raises(DriverError, match=r"strength.*0 to 2"):
        library(
            file_for("tiny-x2", "RGB"), "RGB", [noisy_frame("RGB", 1, 1)], (2, 2), strength=strength
        )


def test_an_unusable_model_is_refused_with_the_reason(library, tmp_path, exported):
    good, unknown = file_for("small-x2", "RGB"), tmp_path / "unknown.tflite"
    unknown.write_bytes(with_checksum(good.read_bytes().replace(b'": "rgb"', b'": "yuv"')))
    third_party = tmp_path / "third-party.tflite"
    third_party.write_bytes(good.read_bytes().replace(b"pisr_crc32", b"other_tool"))
    cases = [
        *((path, f"{path.name}.*({word})") for path, word in spoilt(good, tmp_path)),
        (tmp_path / "absent.tflite", "absent.tflite.*No such file"),
        (third_party, "^(?!.*damaged).*third-party.tflite.*pisr metadata"),
        (unknown, "unknown.tflite.*neither rgb nor luma"),
        (exported(file_format="onnx"), "not a TFLite"),
        (exported(precision="float32"), "int8"),
        (exported(size=(40, 30)), "--size"),
        (file_for("small-x2", "I420"), "--input rgb"),
    ]
    for path, message in cases:
        with pytest.raises(DriverError, match=message):
            library(path, "RGB", [noisy_frame("RGB", 1, 1)], (2, 2))
