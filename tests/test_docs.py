import re

import pytest
from support import ROOT, examples

from pisr.training.recipe import STAGES, Recipe, make_recipe, read_request, with_base

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/export.md"])
def test_the_python_examples_run(page, exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small-x2.tflite").symlink_to(exported())
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert names["big"].shape[-3:] == (720, 1280, 3)


def test_the_example_recipe_is_valid_and_every_setting_is_documented(tmp_path):
    (tmp_path / "r.toml").write_text(examples("docs/training.md", "toml")[0])
    assert make_recipe(with_base(read_request(str(tmp_path / "r.toml")))).init == "small-x2"
    page = (ROOT / "docs/training.md").read_text()
    for key, value in Recipe().model_dump().items():
        table = "STAGE" if key in STAGES else key
        for name in [f"{table}.{inner}" for inner in value] if isinstance(value, dict) else [key]:
            assert f"`{name}`" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]*)", page.read_text()):
        assert (page.parent / target).exists(), target
