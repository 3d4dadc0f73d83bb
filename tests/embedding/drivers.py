"""Build and talk to driver.c and jvm/dev/pisr/Driver.java, for the tests and the timings.

Each line to a driver is a job: the tab-separated fields in `Driver.__call__`. Its input file holds
frames, each as an int32 width and height and then its packed planes. Its output file holds the
packed results. The answer is "error" and a message, or "ok" and the figures in `Result`.
"""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import ai_edge_litert
import numpy as np

from pisr.runtime.arrays import Array
from pisr.runtime.catalog import FOLDER

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "runtime"
LITERT = Path(ai_edge_litert.__file__).with_name("libLiteRt.so")
POISON = 0xAB

Frame = Sequence[Array]  # its planes; an image has one


class DriverError(Exception):
    """The library refused the job."""


class Result(NamedTuple):
    frames: list[Array]  # packed
    ms: float  # a frame, in the best repeat
    shared: float  # the fraction of the work that other threads did
    inference_ms: float = 0  # in Java: the calling thread's part of `ms` inside LiteRT
    allocated: float = 0  # in Java: bytes, by the calling thread in the last repeat


def packed(frame: Frame) -> Array:
    return np.concatenate([plane.ravel() for plane in frame])


class Driver:
    def __init__(self, folder: Path, *command: object) -> None:
        self._files = folder / "in", folder / "out"
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __call__(
        self,
        model: Path | str,  # in Java, also a member of Upscaler.Family
        layout: str,
        frames: Sequence[Frame],
        size: tuple[int, int],
        *,
        # "marked" is a stream whose output is filled with POISON after each frame.
        mode: Literal["single", "stream", "marked"] = "single",
        threads: int = 1,
        padding: int = 0,  # between rows; in Java, it makes the frames camera Images
        siting: str = "left",  # in C
        crop: tuple[int, int] = (0, 0),  # in Java: a camera Image's left and top
        repeats: int = 0,  # timed, after the first pass
        strength: float = 1,
    ) -> Result:
        with self._files[0].open("wb") as file:
            for frame in frames:
                file.write(np.array(frame[0].shape[1::-1], "<i4").tobytes() + bytes(packed(frame)))
        place = ("left", "center", "topleft").index(siting), *crop
        job = model, layout, mode, threads, *size, padding, *place, repeats, strength, *self._files
        assert self._process.stdout
        print(*job, sep="\t", file=self._process.stdin, flush=True)
        verdict, _, rest = self._process.stdout.readline().partition(" ")
        if verdict == "error":
            raise DriverError(rest.strip())
        assert verdict == "ok", "the driver died"
        results = list(np.fromfile(self._files[1], np.uint8).reshape(len(frames), -1))
        return Result(results, *map(float, rest.split()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        assert self._process.returncode == 0  # which LeakSanitizer also sets


def _run(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def build_c(
    folder: Path, compiler: str = "cc", flags: Sequence[str] = (), litert: Path = LITERT
) -> Path:
    """Install the library into `folder` with CMake, and return the driver, linked to it."""
    settings = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS=-Werror {' '.join(flags)}"]
    settings += [f"-DLITERT_LIBRARY={litert}", f"-DCMAKE_INSTALL_PREFIX={folder}"]
    _run("cmake", "-S", RUNTIME / "c", "-B", folder / "build", *settings)
    _run("cmake", "--build", folder / "build", "--target", "install")
    strict = "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{folder}/include"
    sources = HERE / "driver.c", folder / "lib/libpisr.a"
    _run(compiler, *strict, *flags, *sources, "-pthread", "-o", folder / "driver")
    return folder / "driver"


def java_driver(folder: Path) -> Driver:
    _run(HERE / "jvm/build.sh", folder, LITERT)
    (folder / "pisr").symlink_to(FOLDER / "int8-ends")
    properties = f"-Djava.library.path={folder}", f"-Dassets={folder}"
    return Driver(folder, "java", "-cp", folder, *properties, "dev.pisr.Driver")
