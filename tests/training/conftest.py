import pytest
from support import SHORT_RECIPE


@pytest.fixture
def arguments(pictures, tmp_path):
    """arguments(out, recipe, *more) is a pisr-train command line for a run under tmp_path."""

    def make(out, recipe=SHORT_RECIPE, *more):
        (path := tmp_path / f"{out}.toml").write_text(recipe)
        data = [] if {"--data", "--pairs"} & set(more) else ["--data", pictures]
        line = [*data, "--out", tmp_path / out, "--recipe", path, "--device", "cpu", *more]
        return list(map(str, line))

    return make
