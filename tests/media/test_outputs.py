"""An output appears whole or not at all, and nothing else is harmed or left behind."""

import os
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path
from unittest.mock import Mock

import cv2
import pytest
import pyvips
from media.image_support import files, make
from support import command, noise

from pisr.media.cli import main
from pisr.runtime import PisrError
from pisr.runtime.atomic import atomic_path, claim

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.mark.parametrize("ending", ["png", "jpg", "tif", "webp", "gif", "avif", "bmp"])
@pytest.mark.parametrize("room", [0.3, 1])
def test_a_full_disk_leaves_no_partial_file(ending, room):
    make("a.png", side=100)
    assert main(["a.png", "--format", ending]) == 0
    limit = int(Path(f"a_x2.{ending}").stat().st_size * room) - 1
    Path(f"a_x2.{ending}").unlink()
    done = subprocess.run(
        command("pisr-upscale", "a.png", "--format", ending),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f"a_x2.{ending}: File too large" in done.stderr
    assert files() == ["a.png"]


@pytest.mark.parametrize("step", ["from_vips", "vips_save"])
@pytest.mark.parametrize(
    "exhaust",
    [
        lambda: bytearray(1 << 60),
        lambda: cv2.resize(noise(2, 2, 3), (1 << 30, 1 << 30)),
        Mock(side_effect=pyvips.Error("unable to copy to memory", "glib: Error creating thread")),
    ],
)
def test_a_lack_of_memory_is_not_blamed_on_the_file(fails, monkeypatch, step, exhaust):
    make("a.png")
    monkeypatch.setattr(f"pisr.media.image.png.{step}", lambda *_, **__: exhaust())
    assert "a.png: out of memory" in fails(main, "a.png")
    assert files() == ["a.png"]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_never_open_to_more(mode):
    make("a.png", "b.png")
    Path("b.png").chmod(mode)
    assert main(["a.png", "-o", "b.png", "--force"]) == 0
    assert stat.S_IMODE(Path("b.png").stat().st_mode) == mode
    with atomic_path(Path("b.png")) as partial:
        assert partial.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["out.png", "."])
def test_a_file_or_folder_has_one_claim_at_a_time(name):
    with claim(Path(name)), pytest.raises(PisrError, match="another run"), claim(Path(name)):
        pass
    with claim(Path(name)):
        pass
    assert files() == []


@pytest.mark.parametrize("how", SIGNALS)
def test_a_second_signal_does_not_cut_the_cleanup_short(monkeypatch, how):
    cleaned = []

    def job(*_):
        try:
            signal.raise_signal(how)
        finally:
            for again in SIGNALS:
                signal.raise_signal(again)
            cleaned.append(True)

    monkeypatch.setattr("pisr.media.cli._upscale", job)
    previous = signal.signal(how, signal.default_int_handler)  # the tests may run under nohup
    assert main([]) == 130
    assert signal.signal(how, previous) is signal.default_int_handler
    assert cleaned


def writing(*arguments, ignored=()):
    """A run that has begun its partial file."""

    def set_signals():
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    line = command("pisr-upscale", *arguments, "--model", "tiny-x2")
    process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=set_signals)
    while not any(".partial" in name for name in files()):
        assert process.poll() is None
        time.sleep(0.002)
    return process


@pytest.fixture
def video():
    frame = b"FRAME\n" + noise(360 * 3 // 2, 640).tobytes()
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W640 H360 F25:1 C420jpeg\n" + frame * 100)
    return "a.y4m"


@pytest.mark.parametrize("how", SIGNALS)
def test_an_interrupted_video_leaves_no_partial_file(video, how):
    with writing(video) as process:
        process.send_signal(how)
        said = process.stderr.read()
    assert (process.returncode, files()) == (130, [video])
    assert "Traceback" not in said


def test_a_second_ctrl_c_leaves_no_partial_image():
    make("a.png", "b.png", side=900)
    with writing("a.png", "b.png", "--threads", "2") as process:
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
        said = process.stderr.read()
    assert (process.returncode, said) == (130, "pisr-upscale: interrupted\n")
    assert not [name for name in files() if name.startswith(".")]


def test_nohup_is_respected():
    make("a.png", side=600)
    with writing("a.png", ignored=[signal.SIGHUP]) as process:
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, files()) == (0, ["a.png", "a_x2.png"])


def test_one_output_has_one_run_and_a_killed_run_leaves_nothing_in_the_way(fails):
    make("a.png", side=900)
    make("b.png")
    with writing("a.png", "-o", "out.png") as process:
        os.kill(process.pid, signal.SIGSTOP)
        try:
            assert "another run" in fails(main, "b.png", "-o", "out.png", "--force")
        finally:
            process.kill()
    assert main(["b.png", "-o", "out.png"]) == 0
    assert files() == ["a.png", "b.png", "out.png"]
