import pytest

from pisr.benchmarks.ablation import main, row_settings
from pisr.networks.checkpoint import Checkpoint
from pisr.training.recipe import make_recipe, read_request, recipe_names, with_base

ROWS = [name for name in recipe_names() if name.startswith("ablation/")]


@pytest.mark.parametrize("row", ROWS)
def test_by_default_each_row_is_its_recipe(row):
    own = make_recipe(with_base(read_request(row)))
    assert make_recipe(row_settings(row, None, None, None)) == own


def test_the_papers_settings_take_each_rows_part_of_the_method():
    rows = [make_recipe(row_settings(row, "paper", None, 1000)) for row in ROWS]
    assert len({row.pisr for row in rows[:7]}) == 7
    assert {(row.network.family, row.optimizer, row.int8.steps) for row in rows} == {
        ("fsrcnn", "adam", 0)
    }
    assert [(row.teacher.steps, row.student.steps) for row in rows[:7]] == [(1000, 1000)] * 7
    assert (rows[3].pisr.imitation_weight, rows[6].pisr.imitation_weight) == (0, 1e-4)
    assert rows[7].student.steps > 2000 and not rows[7].has_teacher


@pytest.mark.parametrize("student", ["fsrcnn", "vdsr", "unet"])
def test_every_row_trains_the_chosen_student(student, pictures, tmp_path, capsys):
    (tmp_path / "r.toml").write_text('optimizer = "adam"\ndata = {batch_size = 1, patch_size = 8}')
    folders = "--data", pictures, "--score", pictures, "--out", tmp_path
    budget = "--student", student, "--steps", 1, "--seeds", 1, "--recipe", tmp_path / "r.toml"
    assert main(list(map(str, [*folders, *budget]))) == 0
    cells = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert len(cells) == 8 and all(float(row[3]) > 5 for row in cells)
    assert Checkpoint.load(tmp_path / "7-laplace-0").spec.family == student
