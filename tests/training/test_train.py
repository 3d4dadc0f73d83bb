import csv
import re
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from support import SHORT_RECIPE, gap, photo, psnr, shared, without

from pisr.data.teacher import OutsideTeacher
from pisr.export import export
from pisr.networks.checkpoint import Checkpoint
from pisr.networks.graph import convs
from pisr.runtime import PisrError, Upscaler
from pisr.training import train
from pisr.training.cli import main

QUICK = {
    "warmup_steps": 5,
    "data": {"patch_size": 12},
    "polish": {"steps": 60},
    "int8": {"steps": 0},
}
ONE_STEP = QUICK | {"polish": {"steps": 1}}


def curve(folder):
    with (folder / "curve.csv").open() as file:
        return [(row["stage"], float(row["psnr_db"])) for row in csv.DictReader(file)]


def test_the_whole_pipeline_learns_and_draws_its_charts(arguments, tmp_path, capsys):
    recipe = "data.patch_size = 12\nteacher.steps = 60\nstudent.steps = 40\n"
    recipe += "polish.steps = 60\nint8.steps = 10\nwarmup_steps = 10"
    assert main(arguments("run", recipe, "--scale", 3)) == 0
    scores = curve(tmp_path / "run")
    assert list(dict(scores)) == ["teacher", "student", "polish", "int8"]
    assert scores[-1][1] > scores[0][1] + 1
    assert abs(dict(scores)["int8"] - dict(scores)["polish"]) < 0.2
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == [
        *("before-after.png", "curve.csv", "curve.png"),
        *("model.safetensors", "resume.safetensors", "samples.png"),
    ]
    assert all(np.std(Image.open(path)) > 10 for path in (tmp_path / "run").glob("*.png"))
    trained = Checkpoint.load(tmp_path / "run")
    assert (trained.spec.scale, trained.recipe["polish"]["steps"]) == (3, 60)
    printed = capsys.readouterr()
    assert "polish 60/60: validation" in printed.err
    assert re.search(r"[+-]\d\.\d\d dB over bicubic\. Next: .*pisr-export .*run ", printed.out)


def test_the_function_prints_nothing_and_leaves_the_process_alone(pictures, tmp_path, capfd):
    threads, random, updates = torch.get_num_threads(), torch.get_rng_state(), []
    result = train(
        pictures, tmp_path, init="tiny-x2", settings=ONE_STEP, threads=3, progress=updates.append
    )
    assert capfd.readouterr() == ("", "")
    assert torch.get_num_threads() == threads and torch.equal(torch.get_rng_state(), random)
    assert updates[-1][:3] == ("polish", 1, 1)
    assert result.held_out and result.start_db > result.bicubic_db
    assert result.psnr_db == pytest.approx(result.start_db, abs=0.5)


@pytest.mark.parametrize(
    "network",
    ['family = "unet", input = "rgb", widths = [4, 8]', 'family = "vdsr", channels = 4'],
)
def test_other_students_go_through_every_stage_and_export(arguments, tmp_path, network):
    recipe = SHORT_RECIPE.replace("channels = 8, kernels = [2, 2, 3]", network)
    assert main(arguments("run", recipe.replace("size = 8, batch_size = 64", "size = 7"))) == 0
    assert list(dict(curve(tmp_path / "run"))) == ["teacher", "student", "polish", "int8"]
    for file_format in ("tflite", "onnx"):
        path = export(tmp_path / "run", tmp_path / f"m.{file_format}", format=file_format).path
        big = Upscaler(path)(photo(33, 41))
        assert psnr(big.reshape(33, 2, 41, 2, 3).mean((1, 3)), photo(33, 41)) > 30


def test_the_paper_recipe_ends_in_an_int8_model(pictures, tmp_path):
    settings = {stage: {"steps": 2} for stage in ("teacher", "student", "int8")}
    settings["data"] = {"patch_size": 4}
    result = train(pictures, tmp_path, recipe="paper", scale=3, settings=settings)
    assert list(dict(curve(tmp_path))) == ["teacher", "student", "int8", "bias"]
    trained = Checkpoint.load(result.model_path)
    rounded = [op.weight for op in convs(trained.int8.graph()).values()]
    torch.testing.assert_close(list(trained.int8.weights), rounded)
    assert export(trained, tmp_path / "m.tflite", format="tflite").info.research_only


@pytest.mark.parametrize("rate", ["30.0", "1e30"])
def test_a_diverged_run_keeps_its_last_good_checkpoint(arguments, tmp_path, fails, rate):
    recipe = SHORT_RECIPE + f"polish.learning_rate = {rate}"
    assert "polish stage diverged" in fails(main, *arguments("bad", recipe))
    recipe = SHORT_RECIPE.replace("polish.steps = 3", "polish.steps = 0")
    assert main(arguments("good", recipe)) == 0
    bad, good = (Checkpoint.load(tmp_path / out).student.state_dict() for out in ("bad", "good"))
    torch.testing.assert_close(bad, good, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["large-x3", "small-x2-heavy", "small-x2-bicubic"])
def test_a_fine_tune_keeps_its_models_network_input_and_terms(pictures, tmp_path, name):
    result, start = train(pictures, tmp_path, init=name, settings=ONE_STEP), Checkpoint.load(name)
    tuned = Checkpoint.load(result.model_path)
    assert (tuned.spec, tuned.recipe["mix"]) == (start.spec, start.recipe["mix"])
    assert tuned.research_only == name.endswith("-bicubic")
    torch.testing.assert_close(
        tuned.student.body.state_dict(), start.student.body.state_dict(), atol=0.01, rtol=0
    )


def test_running_out_of_memory_names_the_settings_to_lower(arguments, fails, monkeypatch):
    monkeypatch.setattr("pisr.training.stages.Stage.loss", lambda *_: torch.empty(1 << 58))
    assert "lower data.batch_size" in fails(main, *arguments("run"))


def test_one_image_is_said_to_validate_itself(arguments, pictures, tmp_path, capsys):
    (tmp_path / "one").mkdir()
    shutil.copy(pictures / "coffee.png", tmp_path / "one")
    assert main(arguments("run", SHORT_RECIPE, "--data", tmp_path / "one")) == 0
    printed = capsys.readouterr()
    assert "validation is on a training image" in printed.err and "training image" in printed.out


@pytest.fixture
def blurry(pictures, tmp_path):
    """A folder of low/ and high/ pairs from a blurry camera."""
    for half in ("low", "high"):
        (tmp_path / "set" / half).mkdir(parents=True)
    for path in pictures.iterdir():
        shutil.copy(path, tmp_path / "set/high")
        soft = cv2.GaussianBlur(np.array(Image.open(path)), (0, 0), 1.4)
        Image.fromarray(soft).reduce(2).save(tmp_path / f"set/low/{path.stem.upper()}x2.bmp")
    return tmp_path / "set"


def test_pairs_teach_their_own_degradation(blurry, tmp_path):
    Image.fromarray(photo()).save(blurry / "low/alone.png")
    lines, pairs = [], (blurry / "low", blurry / "high")
    result = train(out=tmp_path, pairs=pairs, init="tiny-x2", settings=QUICK, notify=lines.append)
    assert result.psnr_db > result.start_db + 1
    assert "alone.png has no partner" in lines[0] and lines[1].startswith("3 images, x2")


def test_a_folder_of_pairs_is_refused_with_the_command_to_use(arguments, blurry, tmp_path, fails):
    message = fails(main, *arguments("run", SHORT_RECIPE, "--data", blurry))
    assert f"pisr-train --pairs {blurry / 'low'} {blurry / 'high'}" in message
    assert not (tmp_path / "run").exists()


def test_an_outside_teacher_sets_the_scale_and_runs_once(exported, pictures, tmp_path, monkeypatch):
    calls, enlarge = [], OutsideTeacher.__call__

    def counted(self, image):
        calls.append(image.shape)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return enlarge(self, image)

    monkeypatch.setattr(OutsideTeacher, "__call__", counted)
    monkeypatch.setattr("pisr.data.cache._SAVE_SECONDS", 0)
    options = {"teacher": exported("small-x3", "onnx", "float32"), "init": "tiny-x2"}
    with pytest.raises(KeyboardInterrupt):
        train(pictures, tmp_path, settings=QUICK, **options)
    result = train(pictures, tmp_path, settings=QUICK, **options)
    assert len(calls) == 2 + 4 + 1  # a probe at each start, each image, and the one interrupted
    assert result.recipe.scale == 3 and result.psnr_db > result.bicubic_db + 2
    with pytest.raises(PisrError, match="is x3, not x2"):
        train(pictures, tmp_path / "other", scale=2, **options)


def test_a_third_party_teacher_gives_the_same_image_in_tiles(monkeypatch):
    path = shared("peers/quality/etds_t_x2.onnx")
    whole = OutsideTeacher(path, 1)(photo(144, 160))
    monkeypatch.setattr("pisr.data.teacher._TILE_PIXELS", 64**2)
    assert gap(OutsideTeacher(path, 1)(photo(144, 160)), whole) <= 1


def test_a_teacher_that_is_no_model_is_refused(arguments, pictures, tmp_path, fails):
    for path in (pictures / "coffee.png", tmp_path / "missing.onnx"):
        assert path.name in fails(main, *arguments("run", SHORT_RECIPE, "--teacher", path))


def test_without_pytorch_the_extra_is_named(pictures, tmp_path):
    done = without(["torch"], "training", "--data", pictures, "--out", tmp_path)
    assert done.returncode == 1 and "'train' extra" in done.stderr
