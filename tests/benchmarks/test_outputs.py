import shutil
from html.parser import HTMLParser

import pytest

from pisr.benchmarks import bench
from pisr.benchmarks.cli import main
from pisr.runtime import PisrError, progress
from pisr.runtime.atomic import claim
from pisr.runtime.catalog import bundled_file

FILE = bundled_file("small-x2", "luma")


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path, pictures, rows_of):
    name = "<b onclick='x'>$a^^$ & co"
    folder = shutil.copytree(pictures, tmp_path / name)
    model = shutil.copy(FILE, tmp_path / f"{name}.tflite")
    options = "--variant", "tflite-int8", "--data", folder, "--size", "64x36", "--runs", 2
    outputs = "--report", tmp_path / "r.html", "--chart", tmp_path / "c.png"
    rows_of("--model", "small-x2", model, *options, *outputs)
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed((tmp_path / "r.html").read_text())
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    images = [attributes for tag, attributes in tags if tag == "img"]
    assert all(image["src"].startswith("data:image/png") for image in images)
    assert [i["alt"] for i in images[1:5]] == ["bicubic", "float", "tflite-int8", "original"]
    assert name in text and "CONV_2D 2x2, 16 to 16" in text
    assert (tmp_path / "c.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize("option", ["json=r.json", "report=r.html", "chart=c.png"])
def test_an_output_that_cannot_be_written_fails_before_the_work(tmp_path, option):
    (key, name), updates = option.split("="), []
    (tmp_path / "notes").touch()
    with pytest.raises(OSError, match="notes"):
        bench(**{key: tmp_path / "notes" / name}, progress=updates.append)
    with claim(tmp_path / name), pytest.raises(PisrError, match="another run"):
        bench(**{key: tmp_path / name}, progress=updates.append)
    with pytest.raises(PisrError, match="end it in"):
        bench(**{key: tmp_path / "notes"}, progress=updates.append)
    with pytest.raises(PisrError, match="drop --runs 0"):
        bench(chart=tmp_path / "c.png", runs=0, progress=updates.append)
    assert updates == [] and [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_log_shows_progress(pictures, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    assert main(["--model", str(FILE), "--data", str(pictures), "--runs", "0"]) == 0
    assert f"scoring {pictures.name} at x2 3/4\n" in capsys.readouterr().err
