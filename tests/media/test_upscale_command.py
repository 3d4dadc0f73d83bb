import os
import resource
import signal
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path
from unittest.mock import Mock

import cv2
import pytest
import pyvips
from PIL import Image
from support import command, noise

from pisr.media.cli import main
from pisr.runtime.catalog import bundled_names


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, side=6):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(side, side, 3)).save(name, compress_level=0)


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_the_default_output_lies_beside_the_input():
    make("photo.JPG", "album/trip/a.png", "album/._a.png")
    assert main(["photo.JPG", "album", "--scale", "3"]) == 0
    assert [name for name in files() if "_x3" in name] == ["album_x3/trip/a.png", "photo_x3.JPG"]
    assert Image.open("photo_x3.JPG").size == (18, 18)


def test_names_in_any_script_and_patterns_work():
    names = ["写真 1.png", "a[1].png", "-é%s.png", os.fsdecode(b"caf\xe9.png")]
    make(*names)
    assert (
        subprocess.run(
            command("pisr-upscale", "*.png", "-o", "out"), capture_output=True
        ).returncode
        == 0
    )
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(names)
    assert main(["a[1].png", "-o", os.fsdecode(b"\xe9t\xe9 [1]/")]) == 0


def test_two_inputs_never_share_an_output():
    make("a/x.png", "b/X.png", "b/x.jpg")
    assert main(["a/x.png", "b/X.png", "b/x.jpg", "-o", "out", "--format", "png"]) == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["X-2.png", "x-3.png", "x.png"]


def test_an_output_folder_inside_the_input_is_not_read_again():
    make("album/a.png")
    assert [main(["album", "-o", "album/big", "--force"]) for _ in range(2)] == [0, 0]
    assert files() == ["album/a.png", "album/big/a.png"]


def test_nothing_is_overwritten_without_force_and_an_input_never(fails):
    make("a.png", "old.png")
    before = Path("a.png").read_bytes()
    os.link("a.png", "twin.png")
    assert "--force" in fails(main, "a.png", "-o", "old.png")
    assert "never overwritten" in fails(main, "a.png", "-o", "a.png", "--force")
    assert "never overwritten" in fails(main, "a.png", "-o", "twin.png", "--force")
    assert Path("a.png").read_bytes() == Path("old.png").read_bytes() == before
    assert main(["a.png", "-o", "old.png", "--force"]) == 0
    assert Image.open("old.png").size == (12, 12)


def test_one_bad_file_does_not_stop_a_batch(fails):
    make("z.png")
    Path("empty.png").touch()
    Path("text.jpg").write_text("hello")
    said = fails(main, "empty.png", "text.jpg", "absent.png", "z.png")
    for words in (
        "empty.png is empty",
        "text.jpg is not an image",
        "absent.png: no such",
        "1 written, 3 failed",
    ):
        assert words in said
    assert Path("z_x2.png").exists()


def test_a_huge_picture_is_refused_from_its_header(fails):
    make("a.png")
    png = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + png[24:29]
    Path("bomb.png").write_bytes(png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:])
    assert "10000 megapixels, over the limit of 1000; raise it with --max-megapixels" in fails(
        main, "bomb.png"
    )


def test_huge_pictures_in_small_files_take_turns(monkeypatch):
    names, threads = ["a.png", "huge1.png", "huge2.png", "z.png"], {}
    make("a.png", "z.png")
    for name in names[1:3]:
        Image.new("L", (600, 600)).save(name)

    def write_image(path, *arguments):
        threads[path.name] = threading.current_thread()
        return []

    monkeypatch.setattr("pisr.media.batch._SMALL_MEGAPIXELS", 1)
    monkeypatch.setattr("pisr.media.images.write_image", write_image)
    assert main([*names, "-o", "out", "--threads", "4"]) == 0
    assert [threads[name] is threading.main_thread() for name in names] == [0, 1, 1, 0]


def test_bad_requests_are_explained(fails):
    make("a.png", "b.png")
    Image.new("L", (9000, 1)).save("wide.png")
    assert "contradicts" in fails(main, "a.png", "--scale", "3", "--model", "small-x2")
    assert "end the name in" in fails(main, "a.png", "-o", "a.pdf")
    assert "give -o a folder" in fails(main, "a.png", "b.png", "-o", "c.png")
    assert "WebP stops at 16383" in fails(main, "wide.png", "-o", "wide.webp")


def test_list_models_names_them_all(capsys):
    assert main(["--list-models"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == bundled_names()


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


@pytest.mark.parametrize("step", ["image_reader._read_with_vips", "image_writer._write_with_vips"])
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
    monkeypatch.setattr(f"pisr.media.{step}", lambda *_: exhaust())
    assert "a.png: out of memory" in fails(main, "a.png")
    assert files() == ["a.png"]


def test_a_second_polite_kill_does_not_cut_the_cleaning_short(monkeypatch):
    cleaned = []

    def job(*_):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned.append(True)

    monkeypatch.setattr("pisr.media.cli._upscale", job)
    assert main([]) == 130
    assert cleaned


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_video_leaves_no_partial_file(how):
    frame = b"FRAME\n" + noise(360 * 3 // 2, 640).tobytes()
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W640 H360 F25:1 C420jpeg\n" + frame * 100)
    with subprocess.Popen(
        command("pisr-upscale", "a.y4m"), stderr=subprocess.PIPE, text=True
    ) as process:
        while len(files()) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(how)
        said = process.stderr.read()
    assert (process.returncode, files()) == (130, ["a.y4m"])
    assert "Traceback" not in said
