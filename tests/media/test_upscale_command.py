import io
import os
import struct
import subprocess
import threading
import zlib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from media.image_support import MODEL, files, make, saved
from PIL import Image
from support import command, examples, gap, photo

from pisr.media import plan, upscale_file
from pisr.media.cli import main
from pisr.media.image import upscale
from pisr.runtime import PisrError, Upscaler
from pisr.runtime.catalog import bundled_file, bundled_names
from pisr.runtime.progress import Update, shown_progress

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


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


def test_a_huge_image_is_refused_from_its_header(fails):
    make("a.png")
    png = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + png[24:29]
    Path("bomb.png").write_bytes(png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:])
    assert "10000 megapixels, over the limit of 1000; raise it with --max-megapixels" in fails(
        main, "bomb.png"
    )


def test_huge_images_in_small_files_take_turns(monkeypatch):
    names, threads = ["a.png", "huge1.png", "huge2.png", "z.png"], {}
    make("a.png", "z.png")
    for name in names[1:3]:
        Image.new("L", (600, 600)).save(name)

    def write_pages(job, *arguments):
        threads[job.target.name] = threading.current_thread()
        return []

    monkeypatch.setattr("pisr.media.batch._SMALL_MEGAPIXELS", 1)
    monkeypatch.setattr(upscale, "write_pages", write_pages)
    assert main([*names, "-o", "out", "--threads", "4"]) == 0
    assert [threads[name] is threading.main_thread() for name in names] == [0, 1, 1, 0]


def test_bad_requests_are_explained(fails):
    make("a.png", "b.png")
    Image.new("L", (9000, 1)).save("wide.png")
    assert "leave one out" in fails(main, "a.png", "--scale", "3", "--size", "90x")
    assert "did you mean small-x2" in fails(main, "a.png", "--model", "smal-x2")
    assert "did you mean png" in fails(main, "a.png", "--format", "pgn")
    assert "cannot be written as mkv" in fails(main, "a.png", "--format", "mkv")
    assert "from 0 to 2" in fails(main, "a.png", "--strength", "3")
    assert "end the name in" in fails(main, "a.png", "-o", "a.pdf")
    assert "give -o a folder" in fails(main, "a.png", "b.png", "-o", "c.png")
    assert "WebP stops at 16383" in fails(main, "wide.png", "-o", "wide.webp")


def test_list_models_names_them_all(capsys):
    assert main(["--list-models"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == bundled_names()


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"pisr-upscale {version('pisr')}\n"


@pytest.mark.parametrize(
    ("option", "name", "size", "model"),
    [
        ("--scale=1.5", "a_x1.5.png", (192, 144), "small-x2"),
        ("--scale=2.5", "a_x2.5.png", (320, 240), "small-x3"),
        ("--scale=6", "a_x6.png", (768, 576), "small-x4"),
        ("--scale=0.5", "a_x0.5.png", (64, 48), "small-x2"),
        ("--size=300x300", "a_300x300.png", (300, 225), "small-x3"),
        ("--size=900x150", "a_900x150.png", (200, 150), "small-x2"),
        ("--size=499x", "a_499x.png", (499, 374), "small-x4"),
        ("--size=x100", "a_x100.png", (133, 100), "small-x2"),
        ("--model=small-x3", "a_x3.png", (384, 288), "small-x3"),
    ],
)
def test_any_size_keeps_the_shape_and_chooses_the_model(capsys, option, name, size, model):
    saved("a.png", photo())
    assert main(["a.png", option]) == 0
    assert capsys.readouterr().out == f"{name} ({model})\n"
    assert gap(Image.open(name), Upscaler(model)(photo(), size=size)) == 0


def test_a_box_is_for_the_image_as_it_is_shown():
    exif = Image.Exif()
    exif[274] = 6
    saved("a.png", photo(), exif=exif)
    assert upscale_file("a.png", size=(192, 1000)).size == (192, 256)


@pytest.mark.parametrize(
    "option",
    ["--scale=0", "--scale=-2", "--scale=nan", "--scale=inf", "--scale=1e9", "--size=0x100"],
)
def test_a_size_that_makes_no_sense_is_refused(fails, option):
    make("a.png")
    assert "; give a" in fails(main, "a.png", option)
    assert "over the limit" in fails(main, "a.png", "--size=900000x")
    assert files() == ["a.png"]


@pytest.mark.parametrize(
    ("name", "quality", "model"),
    [
        ("a.png", None, "small-x2"),
        ("a.jpg", 20, "small-x2-heavy"),
        ("a.jpg", 47, "small-x2-heavy"),
        ("a.jpg", 48, "small-x2-medium"),
        ("a.jpg", 80, "small-x2-medium"),
        ("a.jpg", 90, "small-x2"),
        ("a.webp", 10, "small-x2-heavy"),
        ("a.webp", 50, "small-x2-video"),
        ("a.webp", 75, "small-x2-video"),
        ("a.webp", 90, "small-x2"),
        ("a.avif", 30, "small-x2-heavy"),
        ("a.avif", 60, "small-x2-video"),
        ("a.avif", 90, "small-x2"),
    ],
)
def test_the_twin_is_chosen_from_how_compressed_the_file_is(capsys, name, quality, model):
    saved(name, photo(240, 320), quality=quality)
    assert main([name, "-o", "chosen.png"]) == 0
    assert capsys.readouterr().out == f"chosen.png ({model})\n"
    assert upscale_file(name, "named.png", model=model).model == model
    assert gap(Image.open("chosen.png"), Image.open("named.png")) == 0


def test_a_family_has_its_own_twin_and_a_full_name_or_file_is_run_as_it_is():
    saved("a.jpg", photo(), quality=20)
    file = bundled_file("small-x3", "rgb")
    for model, ran in (("tiny", "tiny-x2-heavy"), ("large-x2", "large-x2"), (file, str(file))):
        assert upscale_file("a.jpg", model=model, scale=2, force=True).model == ran


def test_strength_reaches_the_model():
    saved("a.png", photo())
    assert main(["a.png", "--strength", "0.5"]) == 0
    assert gap(Image.open("a_x2.png"), Upscaler(MODEL, strength=0.5)(photo())) == 0
    assert gap(Image.open("a_x2.png"), Upscaler(MODEL)(photo())) > 0


def test_upscale_file_returns_a_result_reports_progress_and_prints_nothing():
    saved("a[1].gif", photo(), append_images=[Image.fromarray(255 - photo())], duration=50)
    code = (
        "from pisr.media import upscale_file; seen = []\n"
        "result = upscale_file('a[1].gif', 'out/', progress=seen.append, format='png', scale=3)\n"
        "assert (str(result.path), result.size, result.frames) == ('out/a[1].png', (384, 288), 2)\n"
        "assert [update.done / update.total for update in seen] == [0.45, 0.9, 1]"
    )
    done = subprocess.run(command("python", "-c", code), capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    with pytest.raises(PisrError, match="exists"):
        upscale_file("a[1].gif", "out/a[1].png")
    with pytest.raises(PisrError, match="whole number"):
        upscale_file("a[1].gif", size=(1.5, None))


def test_the_manuals_example_runs(capsys):
    saved("photo.jpg", photo(9, 320), quality=95)
    exec(examples("docs/upscaling.md", "python")[0])
    assert capsys.readouterr().out.startswith("big.png (1920, 54) 1 large-x4")


def test_long_work_shows_progress_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr("time.monotonic", lambda: now)
    now = 0
    with shown_progress() as progress:
        for now in range(100):
            progress(Update("files", now, 100))
    assert capsys.readouterr().err.splitlines() == [f"files {n}/100" for n in range(2, 100, 10)]


def test_linked_folders_are_followed_but_never_in_a_circle():
    make("album/a.png", "elsewhere/b.png")
    Path("album/trip").symlink_to("../elsewhere")
    Path("album/up").symlink_to("..")
    Path("elsewhere/back").symlink_to("../album")
    assert main(["album", "-o", "out"]) == 0
    assert [name for name in files() if name.startswith("out")] == ["out/a.png", "out/trip/b.png"]


def test_a_folder_that_cannot_be_read_is_named(fails, monkeypatch):
    make("album/a.png", "album/trip/b.png")
    iterdir = Path.iterdir

    def refuse(path):  # root may read anything, so a mode would not do
        if path.name == "trip":
            raise PermissionError(13, "Permission denied", str(path))
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert "album/trip: Permission denied" in fails(main, "album", "-o", "out")
    assert Path("out/a.png").exists()


def test_a_loop_of_links_is_one_line(fails):
    make("album/a.png")
    Path("loop").symlink_to("loop")
    assert "loop is a link that leads nowhere" in fails(main, "album", "-o", "loop")
    Path("album/b.png").symlink_to("b.png")
    assert "b.png: Too many levels of symbolic links" in fails(main, "album", "-o", "album/out")
    assert Path("album/out/a.png").exists()


@pytest.mark.parametrize(
    "arguments",
    [["*/*.png"], ["album", "-o", "album"], ["**/*.png", "-o", "out"], ["*"], ["*/*", "--size=9x"]],
)
def test_a_second_run_does_not_take_the_outputs_of_the_first(capsys, arguments):
    make("album/a.png", "album/b_x2.png")
    assert main(arguments) == 0
    after_one = files()
    assert main([*arguments, "--force"]) == 0
    assert len(after_one) == 4
    assert files() == after_one
    assert "passed over, as the output of an earlier run" in capsys.readouterr().err


def test_naming_many_inputs_of_one_name_takes_a_step_or_two_for_each(monkeypatch):
    steps, folded = [], plan._folded
    monkeypatch.setattr(plan, "_folded", lambda name: steps.append(name) or folded(name))
    made = plan.Plan([f"{number}/a.png" for number in range(300)], "out", "_x2", patterns=False)
    assert len({made.target(place, ".png") for place in made.places.values()}) == 300
    assert len(steps) < 10 * 300


@pytest.mark.parametrize(
    ("options", "kind"), [(["-o", "-"], "PNG"), ([], "PNG"), (["--format", "tif"], "TIFF")]
)
def test_an_image_goes_through_a_pipe(options, kind):
    data = saved(io.BytesIO(), photo(), format="PNG").getvalue()
    done = subprocess.run(command("pisr-upscale", "-", *options), input=data, capture_output=True)
    result = Image.open(io.BytesIO(done.stdout))
    assert (result.format, done.stderr, files()) == (kind, b"- (small-x2)\n", [])
    assert gap(result, Upscaler(MODEL)(photo())) == 0


def test_named_pipes_are_read_and_written():
    os.mkfifo("in.png")
    os.mkfifo("out.png")
    data = saved(io.BytesIO(), photo(), format="PNG").getvalue()
    with subprocess.Popen(command("pisr-upscale", "in.png", "-o", "out.png")) as process:
        Path("in.png").write_bytes(data)
        result = np.asarray(Image.open(io.BytesIO(Path("out.png").read_bytes())))
    assert (process.returncode, Path("out.png").is_fifo()) == (0, True)
    assert gap(result, Upscaler(MODEL)(photo())) == 0
