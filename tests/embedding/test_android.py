import re
import subprocess

import numpy as np
import pytest
from support import ROOT, examples, gap, noise, run, spoilt

from pisr.runtime import Upscaler
from pisr.runtime.catalog import bundled_file

pytestmark = pytest.mark.android
ANDROID, TOOLS = ROOT / "runtime/android", ROOT / "build/tools/android"
RGB, LUMA = (bundled_file("small-x2", kind) for kind in ("rgb", "luma"))


@pytest.fixture(scope="module")
def classes(tmp_path_factory, litert):
    folder = tmp_path_factory.mktemp("jvm")
    run(ANDROID / "jvm/build.sh", folder, litert)
    return folder


@pytest.fixture(scope="module")
def java(classes):
    """java(model, layout, width, height, bytes) is the driver's answer, and the bytes it made."""
    line = ["java", "-cp", classes, f"-Djava.library.path={classes}", "dev.pisr.Driver"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:

        def job(model, layout, width, height, content, *camera, repeats=1):
            (classes / "in").write_bytes(content)
            (classes / "out").write_bytes(b"")
            fields = model, layout, width, height, classes / "in", classes / "out", repeats, *camera
            print(*fields, sep="\t", file=jvm.stdin, flush=True)
            return jvm.stdout.readline(), np.fromfile(classes / "out", np.uint8)

        yield job


def as_argb(pixels):
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.full_like(pixels[..., :1], 255)
    return np.dstack([alpha, pixels[..., :3]]).tobytes()


def as_camera(y, u, v, padding):
    """NV21 with padded rows, and its stride."""
    stride = 2 * u.shape[1] + padding
    planes = y, np.dstack([v, u]).reshape(len(u), -1)
    return b"".join(np.pad(p, ((0, 0), (0, stride - p.shape[1]))).tobytes() for p in planes), stride


def test_java_gives_pythons_bytes(java, case):
    height, width = case.pixels.shape[:2]
    if case.pixels.ndim == 3:
        answer, made = java(case.model, "rgb", width, height, as_argb(case.pixels))
        assert made.tobytes() == as_argb(case.expected), answer
        return
    chroma = noise((height + 1) // 2, (width + 1) // 2)
    content, stride = as_camera(case.pixels, chroma, chroma, case.padding)
    answer, made = java(case.model, "camera", width, height, content, stride, 0, 0)
    assert made[: case.expected.size].tobytes() == case.expected.tobytes(), answer


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_alpha_matches_python_across_tiles(java, scale):
    rgba, path = noise(40, 400, 4), bundled_file(f"small-x{scale}", "rgb")
    rgba[5:30, 180:215, 3] = 0
    _, made = java(path, "argb", 400, 40, as_argb(rgba))
    assert made.tobytes() == as_argb(Upscaler(path)(rgba))


def ramps(height, width):
    rows, columns = np.mgrid[: (height + 1) // 2, : (width + 1) // 2].astype(np.uint8)
    return noise(height, width), 20 + 16 * columns, 30 + 16 * rows


@pytest.mark.parametrize("layout", ["I420", "NV12", "NV21"])
def test_each_layout_has_pythons_chroma_siting(java, layout):
    def packed(y, u, v):
        chroma = {"I420": np.stack([u, v]), "NV12": np.dstack([u, v]), "NV21": np.dstack([v, u])}
        return np.concatenate([y.ravel(), chroma[layout].ravel()])

    planes = ramps(22, 26)
    expected = Upscaler(LUMA).frame(planes)
    inner = [np.ones((44, 52), bool), *[np.pad(np.ones((16, 20), bool), 3)] * 2]
    _, made = java(LUMA, layout, 26, 22, packed(*planes).tobytes())
    assert gap(made[packed(*inner)], packed(*expected)[packed(*inner)]) == 0


@pytest.mark.parametrize(("left", "top"), [(4, 2), (3, 5)])
def test_a_crop_takes_its_own_luma_and_chroma(java, left, top):
    y, u, v = ramps(top + 14, left + 18)
    content, stride = as_camera(y, u, v, 6)
    _, made = java(LUMA, "camera", 18, 14, content, stride, left, top)
    big_y, big_u, big_v = np.split(made, [28 * 36, 28 * 36 + 14 * 18])
    assert gap(big_y.reshape(28, 36), Upscaler(LUMA)(y[top:, left:])) == 0
    # Each ramp climbs 8 a luma sample, so 8 an output chroma sample.
    assert big_u.reshape(14, 18)[7, 9] == 20 + 8 * (left + 9) - 2
    assert big_v.reshape(14, 18)[7, 9] == 30 + 8 * (top + 7) - 4


@pytest.mark.parametrize(("model", "layout"), [(RGB, "argb"), (LUMA, "NV12")])
def test_a_stream_allocates_nothing_after_its_first_frame(java, model, layout):
    answer, _ = java(model, layout, 400, 20, noise(20, 400, 4).tobytes(), repeats=3)
    assert answer.split()[::3] == ["ok", "0"]


def test_bad_models_and_sizes_get_an_error(java, tmp_path, exported):
    for path, word in [*spoilt(RGB, tmp_path), (exported(file_format="onnx"), "not a TFLite")]:
        assert re.match(f"error .*{path.name}.*({word})", java(path, "rgb", 1, 1, bytes(4))[0])
    assert "--input rgb" in java(LUMA, "rgb", 1, 1, bytes(4))[0]
    assert "megapixels" in java(RGB, "rgb", 60_000, 60_000, b"")[0]
    assert "does not hold" in java(LUMA, "I420", 8, 8, bytes(95))[0]


def test_the_library_sample_and_documented_example_compile_for_api_23_and_dex(tmp_path):
    (tmp_path / "Example.java").write_text(examples("docs/android.md", "java")[0])
    sources = [*ANDROID.glob("*/src/main/java/**/*.java"), *ANDROID.glob("jvm/org/**/*.java")]
    platform = [
        "-source",
        "8",
        "-target",
        "8",
        "-bootclasspath",
        TOOLS / "com.android.android-23.jar",
    ]
    strict = ["-Xlint:all,-options,-classfile", "-Werror"]
    run("javac", *platform, *strict, "-d", tmp_path / "out", *sources, tmp_path / "Example.java")
    dx = ["java", "-cp", TOOLS / "com.android.dx.jar", "com.android.dx.command.Main", "--dex"]
    run(*dx, "--min-sdk-version=23", f"--output={tmp_path / 'classes.dex'}", tmp_path / "out")
    assert b"Ldev/pisr/sample/MainActivity;" in (tmp_path / "classes.dex").read_bytes()


def test_gradle_bundles_the_default_models_own_files():
    named = re.findall(r'"(\.\./.*\.tflite)"', (ANDROID / "library/build.gradle.kts").read_text())
    assert [(ANDROID / "library" / name).resolve() for name in named] == [RGB, LUMA]
