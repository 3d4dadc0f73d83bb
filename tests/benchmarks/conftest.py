import json

import pytest

from pisr.benchmarks.cli import main


@pytest.fixture
def rows_of(tmp_path):
    """The JSON rows of a pisr-bench run that must pass, by (model, variant, device)."""

    def run(*arguments):
        assert main(list(map(str, [*arguments, "--json", tmp_path / "r.json"]))) == 0
        rows = json.loads((tmp_path / "r.json").read_text())["rows"]
        return {(row["model"], row["variant"], row["device"]): row for row in rows}

    return run
