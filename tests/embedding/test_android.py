import re

import numpy as np
import pytest
from embedding.drivers import HERE, DriverError
from embedding.frames import file_for, from_python, noisy_frame
from support import ROOT, examples, gap, noise, run

from pisr.runtime.catalog import LEVELS, int8_ends_file, member

pytestmark = pytest.mark.android
ANDROID, TOOLS = ROOT / "runtime/android", ROOT / "build/tools/android"
LUMA = file_for("small-x2", "I420")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("layout", ["RGB", "NV12"])
@pytest.mark.parametrize("size", [(30, 15), (42, 20), (43, 20), (30, 30), (70, 35), (200, 99)])
def test_the_size_chooses_the_bundled_model_as_in_python(java, level, layout, size):
    name = member("small", max(size[0] / 20, size[1] / 10), level)
    family = "SMALL" if level == "light" else f"SMALL_{level.upper()}"
    frame = noisy_frame(layout, 20, 10)
    assert gap(java(family, layout, [frame], size).frames[0], from_python(name, frame, size)) == 0


def test_an_even_crop_gives_the_bytes_of_the_cropped_frame(java):
    y, vu = noisy_frame("NV21", 22, 16)
    made = java(LUMA, "NV21", [(y, vu)], (36, 28), padding=6, crop=(4, 2))
    assert gap(made.frames[0], from_python("small-x2", (y[2:, 4:], vu[1:, 2:]))) == 0


def test_an_odd_crop_keeps_chroma_in_place(java):
    y, u, v = noise(19, 21), noise(10, 11, seed=1), noise(10, 11, seed=2)
    made = java(LUMA, "I420", [(y, u, v)], (36, 28), padding=6, crop=(3, 5)).frames[0]
    assert gap(made[: 36 * 28], from_python("small-x2", [y[5:, 3:]])) == 0
    # At x2, a crop of one more luma sample is a crop of one more chroma sample of the output.
    wider = from_python("small-x2", (y[4:, 2:], u[2:, 1:], v[2:, 1:]))[38 * 30 :]
    assert gap(made[36 * 28 :].reshape(2, 14, 18), wider.reshape(2, 15, 19)[:, 1:, 1:]) == 0


@pytest.mark.parametrize("mode", ["single", "stream"])
@pytest.mark.parametrize(("layout", "size"), [("RGBA", (800, 200)), ("NV12", (600, 150))])
def test_frames_of_one_size_allocate_nothing_once_warm(java, layout, size, mode):
    frames = [noisy_frame(layout, 400, 100, seed) for seed in (0, 0, 1)]
    frames[1][0][5, 5] ^= 1
    assert java("SMALL", layout, frames, size, mode=mode, repeats=3).allocated == 0


def test_a_frame_too_large_for_memory_or_for_its_buffer_is_refused(java):
    with pytest.raises(DriverError, match="megapixels"):
        java("SMALL", "RGB", [noisy_frame("RGB", 1, 1)], (60_000, 60_000))
    with pytest.raises(DriverError, match="does not hold"):
        java(LUMA, "I420", [(noise(8, 8), np.zeros(31, np.uint8))], (16, 16))


def test_the_library_sample_and_documented_example_compile_for_api_23_and_dex(tmp_path):
    (tmp_path / "Example.java").write_text(examples("docs/android.md", "java")[0])
    sources = [*ANDROID.glob("*/src/main/java/**/*.java"), *HERE.glob("jvm/org/**/*.java")]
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


def test_gradle_bundles_each_file_that_the_library_can_choose():
    script = (ANDROID / "library/build.gradle.kts").read_text()
    ((folder, patterns),) = re.findall(r'fileTree\("(.*)"\) {\s*include\("(.*)"\)', script)
    folder = (ANDROID / "library" / folder).resolve()
    found = {path for pattern in patterns.split('", "') for path in folder.glob(pattern)}
    names = [member("small", scale, level) for scale in (2, 3, 4) for level in LEVELS]
    assert found == {int8_ends_file(name, kind) for name in names for kind in ("rgb", "luma")}


def test_the_wrapper_has_a_gradle_that_the_android_plugin_takes():
    properties = (ANDROID / "gradle/wrapper/gradle-wrapper.properties").read_text()
    (version,) = re.findall(r"gradle-(\d+)\.(\d+)[.\d]*-bin", properties)
    assert 'version "8.13.' in (ANDROID / "build.gradle.kts").read_text()
    assert (8, 13) <= tuple(map(int, version)) < (9, 6)
