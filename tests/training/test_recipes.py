import pytest

from pisr.runtime import PisrError
from pisr.training.recipe import make_recipe, read_request, recipe_names, with_base

TEXT = 'base = "paper" # café\nscale = 3\n\n[data]\nbatch_size = 4\n'


def load(path):
    return make_recipe(with_base(read_request(str(path))), source=str(path))


@pytest.mark.parametrize("name", recipe_names())
def test_every_named_recipe_is_valid(name):
    assert load(name).spec.scale in (2, 3, 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_overrides_its_base_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "r.toml").write_text(TEXT, encoding, newline=newline)
    recipe = load(tmp_path / "r.toml")
    assert (recipe.scale, recipe.data.batch_size, recipe.patch_size) == (3, 4, 64)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scael = 2", r"did you mean scale\?"),
        ("[student]\nlearning_rat = 1", r"did you mean student\.learning_rate\?"),
        ("batch_size = 4", r"did you mean data\.batch_size\?"),
        ('base = "papr"', r"did you mean paper\?"),
        ("scale = 5", "2, 3 or 4"),
        ("polish.steps = -1", "polish.steps = -1"),
        ("polish.steps = true", "polish.steps = True"),
        ("polish.learning_rate = nan", "finite"),
        ("polish.learning_rate = 1e300", "polish.learning_rate = 1e"),
        ("network.kernels = [3, 2]", "pairs"),
        ("network.depths = [2, 4, 2]", "add 1 to number 3"),
        ("network.widths = [8, 8, 8]", "depths to go with them"),
        ("mix.webp.share = 0.8", "mix.jpeg.share = 0.33"),
        ("mix.jpeg.range = [90, 10]", "mix.jpeg: range .* backwards"),
        ("mix.h264.range = [20, 60]", "mix.h264.range.1 = 60"),
        ("mix.downscalers.area = 0.5", "add up to 0.5"),
        ("mix.downscalers.box = 1", "lanczos"),
        ("mix.jpg.share = 1", "did you mean mix.jpeg"),
        ("data = 3", "data = 3"),
        pytest.param("seed = " + "9" * 5000, "not valid TOML", id="a huge number"),
        ("scale =", "line 1|end of document"),
        ("student.steps = 0\npolish.steps = 0\nint8.steps = 0", "no student"),
    ],
)
def test_mistakes_are_explained(tmp_path, text, words):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(PisrError, match=rf"r\.toml.*({words})"):
        load(tmp_path / "r.toml")


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_paper_recipe_has_the_papers_patch_at_every_scale(scale):
    paper = with_base({"base": "paper", "scale": scale})
    assert make_recipe(paper).patch_size * scale == 192
    assert make_recipe(paper, {"data": {"patch_size": 20}}).patch_size == 20
