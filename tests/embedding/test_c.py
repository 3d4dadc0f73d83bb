import re
import subprocess

import numpy as np
import pytest
from support import ROOT, examples, gap, noise, run, spoilt

from pisr.benchmarks.arm.sysroot import sysroot, view_of
from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file

pytestmark = pytest.mark.c
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
LUMA = bundled_file("small-x2", "luma")


def build(folder, compiler, flags, litert):
    """Install the library with CMake, and link the driver to it."""
    settings = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS=-Werror {' '.join(flags)}"]
    settings += [f"-DLITERT_LIBRARY={litert}", f"-DCMAKE_INSTALL_PREFIX={folder}"]
    run("cmake", "-S", ROOT / "runtime/c", "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build", "--target", "install")
    source, library = ROOT / "tests/embedding/driver.c", folder / "lib/libpisr.a"
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{folder}/include"]
    run(compiler, *strict, *flags, source, library, "-o", folder / "driver")
    return folder


@pytest.fixture(scope="module")
def native(tmp_path_factory, litert):
    return build(tmp_path_factory.mktemp("native"), "cc", SANITIZE, litert)


@pytest.fixture(scope="module", params=["native", "aarch64"])
def driver(request, tmp_path_factory):
    if request.param == "native":
        return [request.getfixturevalue("native") / "driver"]
    root, folder = sysroot(), tmp_path_factory.mktemp("aarch64")
    build(folder, "aarch64-linux-gnu-gcc", [], root / "wheels/ai_edge_litert/libLiteRt.so")
    view = view_of(root, "cortex-a76", folder)
    return ["qemu-aarch64", "-cpu", "cortex-a76", "-L", view, folder / "driver"]


def call(*line, stdin=b""):
    return subprocess.run(list(map(str, line)), input=stdin, capture_output=True)


def padded(pixels, padding):
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, padding)), constant_values=0xAB)
    return rows.tobytes()[: rows.size - padding]


def test_c_gives_pythons_bytes_and_leaves_padding_alone(driver, case):
    height, width = case.pixels.shape[:2]
    stdin = padded(case.pixels, case.padding)
    done = call(*driver, case.model, width, height, case.padding, 1, stdin=stdin)
    assert done.returncode == 0, done.stderr
    assert done.stdout == padded(case.expected, case.padding)


def test_unusable_models_get_an_error(native, tmp_path, exported):
    others = [
        (tmp_path / "absent.tflite", "No such file"),
        (tmp_path, "cannot be read"),
        (exported(file_format="onnx"), "not a TFLite"),
        (exported(precision="float32"), "int8"),
        (exported(size=(40, 30)), "--size"),
    ]
    for path, word in [*spoilt(LUMA, tmp_path), *others]:
        done = call(native / "driver", path, 1, 1, 0, 1)
        assert done.returncode == 3
        assert re.search(f"{path.name}.*({word})", done.stderr.decode())


@pytest.mark.parametrize("version", ["2.0.0", "1.1.0", None])
def test_a_litert_of_unknown_abi_is_refused(native, tmp_path, litert, version):
    source = f'int LiteRtGetRuntimeAbiVersion(const char **v) {{ *v = "{version}"; return 0; }}'
    # Every other function is the real one, so only the version can be the reason.
    real = ["-Wl,--no-as-needed", litert, f"-Wl,-rpath,{litert.parent}"] if version else []
    library = tmp_path / "other.so"
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-xnone",
        *real,
        "-o",
        library,
        input=source if version else "int x;",
    )
    done = call(native / "driver", LUMA, 1, 1, 0, 1, library)
    assert done.returncode == 3
    assert f"ABI ({version or 'unstated'})" in done.stderr.decode()


def test_a_missing_litert_is_named(native):
    assert b"ai-edge-litert" in call(native / "driver", LUMA, 1, 1, 0, 1, "none.so").stderr


def test_the_y4m_filter_enlarges_each_plane(native):
    luma, ramp = noise(9, 15), np.tile(np.arange(8, dtype=np.uint8) * 24 + 20, (5, 1))
    frame = b"FRAME\n" + luma.tobytes() + ramp.tobytes() + bytes([77] * 40)
    stream = b"YUV4MPEG2 W15 H9 F25:1 Ip A1:1 C420mpeg2\n" + frame * 2
    done = call(native / "bin/pisr-y4m", LUMA, stdin=stream)
    header, first, second = done.stdout.split(b"FRAME\n")
    assert (done.returncode, header) == (0, b"YUV4MPEG2 W30 H18 F25:1 Ip A1:1 C420mpeg2\n")
    y, u, v = np.split(np.frombuffer(first, np.uint8), [540, 675])
    assert first == second
    assert gap(y.reshape(18, 30), Upscaler(LUMA)(luma)) == 0
    assert u.reshape(9, 15)[4, 1:4].tolist() == [29, 41, 53]  # sited on the left
    assert set(v) == {77}


@pytest.mark.parametrize(
    "stream",
    [b"", b"YUV4MPEG2 W2 H2 C420p10\n", b"YUV4MPEG2 W0 H2\n", b"YUV4MPEG2 W2 H2\nFRAME\n1"],
)
def test_the_y4m_filter_refuses_bad_streams(native, stream):
    done = call("env", "ASAN_OPTIONS=detect_leaks=0", native / "bin/pisr-y4m", LUMA, stdin=stream)
    assert (done.returncode, done.stderr.splitlines()[-1][:9]) == (1, b"pisr-y4m:")


@pytest.mark.parametrize("ending", ["c", "cpp"])
def test_the_documented_example_builds_against_the_installed_library(native, tmp_path, ending):
    (tmp_path / f"main.{ending}").write_text(examples("docs/c.md", "c")[0])
    project = examples("docs/c.md", "cmake")[0].replace("main.c", f"main.{ending}")
    (tmp_path / "CMakeLists.txt").write_text(project)
    flags = [f"-DCMAKE_{lang}_FLAGS=-Wall -Werror {SANITIZE[0]}" for lang in ("C", "CXX")]
    run("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={native}", *flags)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "app", bundled_file("small-x2", "rgb")) == "1280x720\n"
