import multiprocessing
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import gap, noise, photo, psnr, run, spoilt, stock, without

from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file
from pisr.runtime.tiling import tiles, window_size


@pytest.fixture(scope="module")
def upscale():
    return Upscaler()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (13, 2)])
def test_a_flat_picture_stays_flat_in_every_layout(upscale, size, channels, dtype):
    colour = noise(*channels, dtype=dtype)
    big = upscale(np.full(size + channels, colour))
    assert (big.shape, big.dtype) == ((2 * size[0], 2 * size[1], *channels), dtype)
    assert (big == colour).all()


@pytest.mark.parametrize("kind", ["rgb", "luma"])
def test_a_path_gives_exactly_what_a_stock_interpreter_does(kind):
    path, pixels = bundled_file("small-x2", kind), noise(31, 45, *[3] * (kind == "rgb"))
    assert gap(Upscaler(path)(pixels), stock(path, pixels)) == 0


@pytest.mark.parametrize("kind", ["rgb", "luma"])
def test_either_file_takes_colour_and_grey(upscale, kind):
    either, grey = Upscaler(bundled_file("small-x2", kind)), photo()[..., 1]
    assert psnr(either(photo()), upscale(photo()) + 1e-9) > 45
    assert gap(either(grey), upscale(grey)) <= 1


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.integers(1, 3000),
    st.integers(1, 3000),
    st.integers(1, 12),
    st.integers(4000, 120_000),
    st.integers(1, 9),
)
def test_tiles_cover_a_picture_once_with_full_context(height, width, margin, pixels, threads):
    window = window_size(height, width, margin, pixels, threads)
    assert window[0] * window[1] <= pixels
    covered = np.zeros((height, width), np.uint8)
    for tile in tiles((height, width), window, margin, 1):
        covered[tile.target] += 1
        for read, kept, length, side in zip(
            tile.window, tile.target, (height, width), window, strict=True
        ):
            assert read.stop - read.start == side
            assert 0 <= read.start <= max(kept.start - margin, 0)
            assert length >= read.stop >= min(kept.stop + margin, length)
    assert (covered == 1).all()


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize(
    "model",
    ["small-x2", "small-x3", "small-x4", "large-x2", bundled_file("small-x3", "rgb")],
    ids=str,
)
def test_tiled_output_equals_untiled(model, channels):
    image = noise(101, 563, *channels)
    if channels == (4,):
        image[20:60, 30:300, 3] = 0
    assert gap(Upscaler(model, 2, tile_pixels=1500)(image), Upscaler(model, 1)(image)) == 0


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
@pytest.mark.parametrize("size", [(1, 1), (30, 40), (17, 95), (71, 83)])
def test_a_fixed_size_file_tiles_without_seams(exported, file_format, size):
    image = noise(*size, 3)
    fixed, free = (Upscaler(exported(file_format=file_format, size=s)) for s in ((40, 30), None))
    assert gap(fixed(image), free(image)) == 0


def test_a_fixed_size_too_small_to_tile_is_refused(exported):
    with pytest.raises(PisrError, match="larger --size"):
        Upscaler(exported(size=(8, 8)))(noise(9, 9))


def test_onnx_runs_without_telemetry(exported, upscale):
    assert (
        psnr(Upscaler(exported(file_format="onnx", precision="float32"))(photo()), upscale(photo()))
        > 42
    )
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_hidden_colour_never_shows_and_leaves_no_fringe(upscale):
    visible = cv2.circle(np.zeros((40, 40), np.uint8), (20, 20), 11, 255, -1)
    sprite = np.dstack([np.full((40, 40, 3), (200, 120, 40), np.uint8), visible])
    dirty = np.where(
        visible[..., None] > 0, sprite, noise(40, 40, 4) & np.uint8([255, 255, 255, 0])
    )
    big = upscale(dirty)
    assert gap(big, upscale(sprite)) == 0
    assert np.abs(big[big[..., 3] > 0][:, :3] - [200, 120, 40]).max() <= 1


@pytest.mark.parametrize("top", [700, 20_000, 65_535])
def test_a_16_bit_ramp_has_no_bands(upscale, top):
    ramp = np.tile(np.linspace(0, top, 1000).round().astype(np.uint16), (8, 1))
    steps = np.diff(upscale(ramp)[8, 10:-10].astype(int))
    assert np.abs(steps - top / 2000).max() <= 1.5 + top / 8000


def test_16_bits_get_the_networks_detail(upscale):
    deep, shallow = upscale(photo().astype(np.uint16) * 257) / 257, upscale(photo())
    cubic = cv2.resize(photo(), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert psnr(deep, shallow) > psnr(cubic, shallow) + 6


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_any_strides_work_and_results_are_never_overwritten(upscale, channels, dtype):
    base = noise(30, 44, 4, dtype=dtype)
    base.flags.writeable = False
    for view in (base[::-1, ::2], base.swapaxes(0, 1), base[..., ::-1], np.asfortranarray(base)):
        result, expected = (
            upscale(view[..., :channels]),
            upscale(view[..., :channels].copy()).copy(),
        )
        upscale(~view[..., :channels])
        assert gap(result, expected) == 0


def test_one_upscaler_serves_many_threads(upscale):
    images = [noise(100 + 7 * i, 110, 3, seed=i) for i in range(12)]
    with ThreadPoolExecutor(5) as pool:
        assert [
            gap(big, upscale(image))
            for big, image in zip(list(pool.map(upscale, images)), images, strict=True)
        ] == [0] * 12


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_works_after_a_fork():
    upscale, image = Upscaler(threads=2), noise(200, 200)
    expected = upscale(image)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(gap(upscale(image), expected))
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_changing_size_does_not_reload_the_model(monkeypatch):
    from ai_edge_litert.interpreter import Interpreter

    upscale = Upscaler(threads=1)
    upscale(noise(5, 5)), upscale(noise(6, 6))
    monkeypatch.delattr(Interpreter, "__init__")
    assert [len(upscale(noise(side, side))) for side in (5, 9, 6, 30, 5)] == [10, 18, 12, 60, 10]


@pytest.mark.parametrize(
    ("image", "word"),
    [
        ([[1]], "numpy"),
        (np.zeros((4, 4), float), "float64"),
        (np.zeros((0, 4), np.uint8), "empty"),
        (np.zeros((3, 8, 8), np.uint8), "shape"),
        (np.zeros(5, np.uint8), "shape"),
    ],
)
def test_bad_arrays_are_explained(upscale, image, word):
    with pytest.raises(PisrError, match=word):
        upscale(image)


@pytest.mark.parametrize("file_format", ["tflite", "onnx"])
def test_bad_model_files_are_explained(exported, tmp_path, file_format):
    for path, word in spoilt(exported(file_format=file_format), tmp_path):
        with pytest.raises(PisrError, match=f"{re.escape(str(path))}.*({word})"):
            Upscaler(path)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(PisrError, match=r"did you mean small-x2\?"):
        Upscaler("smal-x2")


def test_the_runtime_loads_no_heavy_library():
    code = "import sys, numpy; from pisr.runtime import Upscaler; "
    code += "Upscaler()(numpy.zeros((4, 4), 'uint8')); print(*sys.modules)"
    assert not {"torch", "tensorflow", "onnxruntime", "av"} & set(
        run(sys.executable, "-c", code).split()
    )


@pytest.mark.parametrize(
    ("missing", "entry", "arguments", "extra"),
    [
        ("torch", "training", ["--data", ".", "--out", "run"], "train"),
        ("torch", "export", ["--format", "tflite"], "export"),
        ("onnx2tf", "export", ["--format", "tflite", "--converter", "onnx2tf"], "onnx2tf"),
        ("matplotlib", "benchmarks", ["--report", "r.html"], "report"),
        ("av", "runtime", ["clip.mp4"], "video"),
        ("pillow_heif", "runtime", ["photo.heic"], "heic"),
        ("onnxruntime", "runtime", ["photo.heic", "--model", "m.onnx"], "onnx"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, exported, missing, entry, arguments, extra):
    (tmp_path / "clip.mp4").touch()
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x10ftypheic\0\0\0\0")
    (tmp_path / "m.onnx").symlink_to(exported(file_format="onnx"))
    done = without([missing], entry, *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert f"pip install '.[{extra}]'" in done.stderr
    assert "Traceback" not in done.stderr
