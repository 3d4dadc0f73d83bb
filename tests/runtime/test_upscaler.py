import multiprocessing
import os
import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pixels_reference as reference
import pytest
from PIL import Image
from support import gap, noise, photo, psnr, run, spoilt, stock, without

from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file, bundled_names, member
from pisr.runtime.errors import lacks_memory
from pisr.runtime.metadata import with_checksum


@pytest.fixture(scope="module")
def upscale():
    return Upscaler()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (13, 2)])
def test_a_flat_image_stays_flat_in_every_layout(upscale, size, channels, dtype):
    colour = noise(*channels, dtype=dtype)
    big = upscale(np.full(size + channels, colour))
    assert (big.shape, big.dtype) == ((2 * size[0], 2 * size[1], *channels), dtype)
    assert (big == colour).all()


@pytest.mark.parametrize("kind", ["rgb", "luma"])
def test_a_path_gives_exactly_what_a_stock_interpreter_does(kind):
    path, pixels = bundled_file("small-x2", kind), noise(31, 45, *[3] * (kind == "rgb"))
    assert gap(Upscaler(path)(pixels), stock(path, pixels)) == 0


@pytest.mark.parametrize("kind", ["rgb", "luma"])
def test_a_name_gives_exactly_what_its_file_does(kind):
    """Python loads a copy of each file, which must not have gone stale."""
    pixels = noise(24, 32, *[3] * (kind == "rgb"))
    for name in bundled_names():
        assert gap(Upscaler(name, 1)(pixels), stock(bundled_file(name, kind), pixels)) == 0, name


@pytest.mark.parametrize("kind", ["rgb", "luma"])
def test_either_file_takes_colour_and_grey(kind):
    either, upscale = Upscaler(bundled_file("small-x2-bicubic", kind)), Upscaler("small-x2-bicubic")
    assert psnr(either(photo()), upscale(photo()) + 1e-9) > 45
    assert gap(either(photo()[..., 1]), upscale(photo()[..., 1])) <= 1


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


@pytest.mark.parametrize("size", [None, (50, 31), (9, 5)])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_out_may_have_any_strides(upscale, channels, size):
    image = noise(15, 20, channels)
    expected = upscale(image, size=size)
    views = np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1]
    outs = [np.zeros_like(expected)[view] for view in views] + [np.zeros_like(expected, order="F")]
    for out in [*outs, np.zeros((*expected.shape[:2], 5), np.uint8)[..., :channels]]:
        assert upscale(image, out, size=size) is out
        assert gap(out, expected) == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_works_after_a_fork_while_other_threads_use_it():
    upscale, image, stop = Upscaler("tiny-x2", 2), noise(200, 200, 4), threading.Event()
    call = partial(upscale, image, size=(301, 301))
    expected = call()

    def keep_busy():
        while not stop.is_set():
            call()

    with ThreadPoolExecutor(2) as pool:
        try:
            pool.submit(keep_busy), pool.submit(keep_busy)
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(
                    target=lambda: os._exit(gap(call(), expected)), daemon=True
                )
                child.start()
                child.join(60)
                assert child.exitcode == 0
        finally:
            stop.set()


@pytest.mark.parametrize("model", ["tiny-x2", bundled_file("small-x3", "luma")], ids=str)
def test_a_pickled_copy_works(model):
    upscale = Upscaler(model, 1, strength=0.5)
    expected, copy = upscale(photo()), pickle.loads(pickle.dumps(upscale))
    assert (gap(copy(photo()), expected), copy.threads) == (0, 1)


@pytest.mark.parametrize(
    "size",
    [
        (0, 5),
        (5, -1),
        (1.5, 2),
        (4,),
        (4, 4, 3),
        4,
        "4x4",
        (10**6 + 1, 1),
        (10**5, 10**5),
        (10**30, 1),
    ],
)
def test_bad_sizes_are_explained(upscale, size):
    planes = noise(4, 4), noise(2, 2, 2)
    for call in (partial(upscale, planes[0]), partial(upscale.frame, planes), upscale.stream):
        with pytest.raises(PisrError, match="size"):
            call(size=size)


@pytest.mark.parametrize("strength", [-0.1, 2.1, float("nan"), "1", None])
def test_bad_strengths_are_explained(strength):
    with pytest.raises(PisrError, match="from 0 to 2"):
        Upscaler(strength=strength)


def test_interpolation_alone_loads_no_interpreter(monkeypatch):
    monkeypatch.delattr("ai_edge_litert.interpreter.Interpreter")
    turned = Image.fromarray(photo().swapaxes(0, 1))  # Pillow filters along the rows first
    bicubic = np.asarray(turned.resize((192, 256), Image.Resampling.BICUBIC)).swapaxes(0, 1)
    assert gap(Upscaler(strength=0)(photo())[4:-4, 4:-4], bicubic[4:-4, 4:-4]) == 0
    assert Upscaler()(photo(), size=(100, 96)).shape == (96, 100, 3)


@pytest.mark.parametrize(("ratio", "least_db"), [(1.5, 1), (2.25, 1), (6, 0.3)])
def test_any_size_beats_lanczos(ratio, least_db):
    truth = Image.fromarray(photo(180, 180))
    small = truth.resize((round(180 / ratio),) * 2, Image.Resampling.BICUBIC)
    big = Upscaler(member("small", ratio))(np.asarray(small), size=truth.size)
    lanczos = small.resize(truth.size, Image.Resampling.LANCZOS)
    assert psnr(big, np.asarray(truth)) > psnr(lanczos, np.asarray(truth)) + least_db


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_shrinking_neither_aliases_nor_darkens_an_outline(upscale, dtype):
    top = np.iinfo(dtype).max
    stripes = np.tile(np.array([0, top], dtype), (200, 100))
    assert np.abs(upscale(stripes, size=(23, 23))[2:-2, 2:-2] / top - 0.5).max() < 0.01
    sprite = cv2.circle(np.zeros((200, 200, 4), dtype), (100, 100), 70, (top, top, 0, top), -1)
    small = upscale(sprite, size=(13, 13))
    assert (small[small[..., 3] > 0][:, :3] == [top, top, 0]).all()


def test_progress_counts_tiles_on_the_callers_thread():
    seen = []
    Upscaler(threads=2, tile_pixels=2000)(
        noise(200, 200), progress=lambda update: seen.append((*update[1:3], threading.get_ident()))
    )
    done, totals, threads = zip(*seen, strict=True)
    assert list(done) == sorted(done)
    assert (set(totals), set(threads)) == ({done[-1]}, {threading.get_ident()})
    assert done[-1] > 20


def test_thumbnails_share_an_interpreter_and_keep_their_bytes(monkeypatch):
    from ai_edge_litert.interpreter import Interpreter

    shapes, resize = [], Interpreter.resize_tensor_input
    images = [noise(44 - i % 5, 50 - i % 7, 3, seed=i) for i in range(20)]
    expected = [reference.image(bundled_file("small-x2", "rgb"), image) for image in images]
    monkeypatch.setattr(
        Interpreter, "resize_tensor_input", lambda *given: (shapes.append(given[2]), resize(*given))
    )
    assert not any(map(gap, map(Upscaler(threads=1), images), expected))
    assert len(shapes) == 1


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


def test_a_third_party_file_is_not_called_damaged(tmp_path):
    (path := tmp_path / "theirs.tflite").write_bytes(
        bundled_file("tiny-x2", "rgb").read_bytes().replace(b"pisr_crc32", b"other_tool")
    )
    assert stock(path, noise(4, 4, 3)).shape == (8, 8, 3)
    with pytest.raises(PisrError, match="third-party") as caught:
        Upscaler(path)
    assert "damaged" not in str(caught.value).replace(str(path), "")


def test_an_unknown_kind_of_input_is_refused(tmp_path):
    content = bundled_file("tiny-x2", "rgb").read_bytes().replace(b'"rgb"', b'"yuv"')
    (tmp_path / "yuv.tflite").write_bytes(with_checksum(content))
    with pytest.raises(PisrError, match="'yuv' input"):
        Upscaler(tmp_path / "yuv.tflite")


def test_a_file_name_is_not_taken_for_lack_of_memory():
    name = "out of memory.png"
    assert not lacks_memory(FileNotFoundError(2, "No such file or directory", name))
    assert not lacks_memory(RuntimeError(f"{name} is not an image"), name)
    assert lacks_memory(RuntimeError(f"{name}: out of memory"), name)


@pytest.mark.parametrize(
    ("family", "ratio", "level", "name"),
    [
        ("small", 0.5, "light", "small-x2"),
        ("small", 2.001, "medium", "small-x2-medium"),
        ("small", 2.25, "medium", "small-x3-heavy"),
        ("large", 9, "light", "large-x4"),
        ("tiny", 4, "heavy", "tiny-x2-heavy"),
    ],
)
def test_a_family_has_a_member_for_each_ratio(family, ratio, level, name):
    assert member(family, ratio, level) == name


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
        ("av", "media", ["clip.mp4"], "video"),
        ("pillow_heif", "media", ["photo.heic"], "heic"),
        ("onnxruntime", "media", ["photo.heic", "--model", "m.onnx"], "onnx"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, exported, missing, entry, arguments, extra):
    (tmp_path / "clip.mp4").write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0")
    (tmp_path / "photo.heic").write_bytes(b"\0\0\0\x10ftypheic\0\0\0\0")
    (tmp_path / "m.onnx").symlink_to(exported(file_format="onnx"))
    done = without([missing], entry, *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert f"pip install '.[{extra}]'" in done.stderr
    assert "Traceback" not in done.stderr
