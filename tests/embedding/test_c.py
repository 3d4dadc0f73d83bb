import os
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from embedding.drivers import LITERT, Driver, DriverError, packed
from embedding.frames import file_for, from_python, noisy_frame
from support import ROOT, examples, gap, run

pytestmark = pytest.mark.c
LUMA = file_for("small-x2", "GREY")


def call(*line, stdin=b""):
    return subprocess.run(list(map(str, line)), input=stdin, capture_output=True)


def check_grey(driver):
    frame = noisy_frame("GREY", 333, 21)
    made = driver(LUMA, "GREY", [frame], (666, 42), padding=5, threads=1)
    assert gap(made.frames[0], from_python("small-x2", frame)) == 0


@pytest.mark.parametrize("siting", ["left", "center", "topleft"])
@pytest.mark.parametrize("layout", ["I420", "I422", "I444", "NV12"])
def test_each_subsampling_and_siting_has_pythons_bytes(c, layout, siting):
    frame = noisy_frame(layout, 345, 15)
    for size in (690, 30), (517, 23), (100, 5):
        made = c(LUMA, layout, [frame], size, siting=siting, mode="stream")
        assert gap(made.frames[0], from_python("small-x2", frame, size, siting=siting)) == 0


def test_the_longest_input_can_be_enlarged_by_the_models_scale(installed, tmp_path):
    source = """
        #include <pisr.h>
        static uint8_t in[PISR_MAX_SIDE], out[2][2 * PISR_MAX_SIDE];
        int main(int argc, char **argv) {
            static pisr_upscaler *upscaler;
            return pisr_open(argv[1], NULL, &upscaler, NULL) || pisr_upscale_plane(
                upscaler, in, sizeof in, sizeof in, 1, out[0], sizeof out[0], NULL);
        }"""
    linked = f"-I{installed}/include", installed / "lib/libpisr.a", "-fsanitize=address,undefined"
    run("cc", "-xc", "-", "-xnone", *linked, "-o", tmp_path / "long", input=source)
    run(tmp_path / "long", file_for("tiny-x2", "GREY"))


def test_aarch64_gives_the_same_bytes(aarch64, u_shaped):
    check_grey(aarch64)
    for model, layout, size, strength in [
        (file_for("small-x2", "RGB"), "RGB", (686, 18), 1),
        (file_for("small-x3", "RGBA"), "RGBA", (800, 21), 1.5),
        (file_for("small-x2", "RGBA"), "RGBA", (100, 4), 1),
        (u_shaped("luma"), "NV21", (515, 13), 1),
    ]:
        frame = noisy_frame(layout, 343, 9)
        made = aarch64(model, layout, [frame], size, strength=strength, threads=2, mode="stream")
        assert gap(made.frames[0], from_python(model, frame, size, strength)) == 0


def test_a_folder_is_not_a_model(c, tmp_path):
    with pytest.raises(DriverError, match="cannot be read"):
        c(tmp_path, "GREY", [noisy_frame("GREY", 1, 1)], (2, 2))


def test_the_oldest_litert_that_the_python_package_takes_works(installed, tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (oldest,) = re.findall(r"ai-edge-litert>=([\d.]+)", " ".join(needs))
    wheel = f"ai-edge-litert=={oldest}"
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", tmp_path, wheel)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as archive:
        litert = archive.extract("ai_edge_litert/libLiteRt.so", tmp_path)
    with Driver(tmp_path, installed / "driver", litert) as driver:
        check_grey(driver)


@pytest.mark.parametrize("version", ["2.0.0", "0.9.0", None])
def test_a_litert_of_unknown_abi_is_refused(installed, tmp_path, version):
    source = f'int LiteRtGetRuntimeAbiVersion(const char **v) {{ *v = "{version}"; return 0; }}'
    # Every other function is the real one, so only the version can be the reason.
    real = ["-Wl,--no-as-needed", LITERT, f"-Wl,-rpath,{LITERT.parent}"] if version else []
    library = tmp_path / "other.so"
    compiler = "cc", "-shared", "-fPIC", "-xc", "-", "-xnone", *real, "-o", library
    run(*compiler, input=source if version else "int x;")
    with (
        Driver(tmp_path, installed / "driver", library) as driver,
        pytest.raises(DriverError, match=rf"ABI \({version or 'unstated'}\)"),
    ):
        check_grey(driver)


def test_a_missing_litert_is_named(installed, tmp_path):
    with (
        Driver(tmp_path, installed / "driver", "none.so") as driver,
        pytest.raises(DriverError, match=r"none\.so.*ai-edge-litert"),
    ):
        check_grey(driver)


@pytest.mark.parametrize(
    ("tag", "layout", "siting", "arguments", "size", "aspect"),
    [
        ("C420mpeg2", "I420", "left", (), (30, 18), "1:1"),
        ("C420jpeg", "I420", "center", (2, "25x15"), (25, 15), "1:1"),
        ("C422", "I422", "left", (1, "20x18", 0.5), (20, 18), "3:2"),
    ],
)
def test_the_y4m_filter_gives_pythons_bytes(
    installed, tag, layout, siting, arguments, size, aspect
):
    frames = [noisy_frame(layout, 15, 9, seed) for seed in (0, 0, 1)]
    strength = arguments[2] if len(arguments) > 2 else 1
    results = [from_python("small-x2", f, size, strength, siting=siting) for f in frames]

    def y4m(width, height, aspect, contents):
        header = f"YUV4MPEG2 W{width} H{height} A{aspect} F25:1 Ip {tag} XCOLORRANGE=FULL\n"
        return b"FRAME\n".join([header.encode(), *map(bytes, contents)])

    stream = y4m(15, 9, "1:1", map(packed, frames))
    done = call(installed / "bin/pisr-y4m", LUMA, *arguments, stdin=stream)
    assert (done.returncode, done.stdout) == (0, y4m(*size, aspect, results))


@pytest.mark.parametrize(
    ("stream", "arguments"),
    [
        (b"", ()),
        (b"YUV4MPEG2 W2 H2 C420p10\n", ()),
        (b"YUV4MPEG2 W0 H2\n", ()),
        (b"YUV4MPEG2 W2 H2\nFRAME\n1", ()),
        (b"YUV4MPEG2 W2 H2\n", (1, "0x4")),
        (b"YUV4MPEG2 W2 H2\n", (1, "720p")),
        (b"YUV4MPEG2 W2 H2\n", (1, "4x4", 3)),
    ],
)
def test_the_y4m_filter_refuses_bad_input(installed, stream, arguments):
    program = "env", "ASAN_OPTIONS=detect_leaks=0", installed / "bin/pisr-y4m"
    done = call(*program, LUMA, *arguments, stdin=stream)
    assert (done.returncode, done.stderr.splitlines()[-1][:9]) == (1, b"pisr-y4m:")


@pytest.mark.parametrize(
    "tags", [("bt709",) * 3, ("bt470bg", "smpte170m", "bt470bg"), ("unknown",) * 3]
)
def test_the_documented_pipeline_keeps_colour_tags_and_sound(installed, tmp_path, tags):
    sources = "-f", "lavfi", "-i", "testsrc=64x48:d=0.2", "-f", "lavfi", "-i", "sine=d=0.2"
    tagged = "setparams=colorspace={}:color_trc={}:color_primaries={}".format(*tags)
    run(
        "ffmpeg",
        *sources,
        "-vf",
        f"format=yuv420p,setsar=4/3,{tagged}",
        tmp_path / "in.mp4",
        input="",
    )
    (tmp_path / "runtime").symlink_to(ROOT / "runtime")
    environment = os.environ | {"PATH": f"{installed / 'bin'}:{os.environ['PATH']}"}
    script = examples("docs/c.md", "bash")[0]
    run("bash", "-eo", "pipefail", "-c", script, cwd=tmp_path, env=environment, input="")

    fields = "codec_type,width,sample_aspect_ratio,color_space,color_transfer,color_primaries"
    probe = "ffprobe", "-of", "csv=p=0", "-show_entries", f"stream={fields}", tmp_path / "out.mp4"
    assert run(*probe).split() == [f"video,128,4:3,{','.join(tags)}", "audio"]


@pytest.mark.parametrize("ending", ["c", "cpp"])
def test_the_documented_examples_build_against_the_installed_library(installed, tmp_path, ending):
    (tmp_path / f"main.{ending}").write_text("".join(examples("docs/c.md", "c")))
    project = examples("docs/c.md", "cmake")[0].replace("main.c", f"main.{ending}")
    (tmp_path / "CMakeLists.txt").write_text(project)
    strict = "-Wall -Wextra -Werror -fsanitize=address,undefined"
    flags = [f"-DCMAKE_{language}_FLAGS={strict}" for language in ("C", "CXX")]
    run("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={installed}", *flags)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "app", file_for("small-x2", "RGB")) == "1280x720\n"
