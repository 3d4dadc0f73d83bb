"""What pisr-export writes and refuses, which needs no renderer."""

import json
import tomllib

import pytest
from support import ROOT

from pisr.export import export
from pisr.export.cli import main
from pisr.runtime.errors import PisrError


def test_each_form_has_a_name_of_its_own(tmp_path):
    for form in ([], ["--fragment"]):
        assert main(["tiny-x2", "--format", "mpv", "-o", str(tmp_path), *form]) == 0
    has_compute = {path.name: "//!COMPUTE" in path.read_text() for path in tmp_path.iterdir()}
    assert has_compute == {"tiny-x2.glsl": True, "tiny-x2-fragment.glsl": False}


def test_a_site_is_three_files_which_are_replaced_unless_edited(tmp_path):
    for name, scale in (("tiny-x2", 2), ("small-x3", 3)):
        export(name, tmp_path, format="web")
        assert json.loads((tmp_path / "model.json").read_text())["info"]["scale"] == scale
    assert {path.name for path in tmp_path.iterdir()} == {"index.html", "model.json", "pisr.js"}
    edited = (tmp_path / "index.html").read_text("utf-8").replace("<h1>pisr", "<h1>Mine")
    (tmp_path / "index.html").write_text(edited, "utf-8")
    with pytest.raises(PisrError, match="--force"):
        export("tiny-x2", tmp_path, format="web")
    assert (tmp_path / "index.html").read_text("utf-8") == edited


@pytest.mark.parametrize(
    ("spec", "options", "reason"),
    [
        ({"channels": 128}, {"format": "mpv"}, "at most 250,000"),
        (
            {"channels": 68, "kernels": (2, 1, 1, 2)},
            {"format": "mpv", "fragment": True},
            "at most 16",
        ),
        ({}, {"format": "web", "fragment": True}, "for --format mpv"),
        ({}, {"format": "mpv", "input": "rgb"}, "choose luma"),
    ],
)
def test_what_a_target_cannot_run_is_refused(untrained, spec, options, reason, tmp_path):
    with pytest.raises(PisrError, match=reason):
        export(untrained(**spec), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_the_wheel_holds_every_file_of_the_page():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    names = {path.name for path in (ROOT / "runtime/web").glob("*.*")} - {"eslint.config.js"}
    sources = {name for name in names if name.endswith((".js", ".css", ".html", ".jpg"))}
    expected = {f"runtime/web/{name}": f"pisr/web/{name}" for name in sources}
    assert build["targets"]["wheel"]["force-include"] == expected
