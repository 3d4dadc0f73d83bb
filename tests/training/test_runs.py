import csv
import json
import shutil
import subprocess
import time

import pytest
import safetensors.torch
import torch
from PIL import Image
from support import ROOT, command, gap, photo, run

from pisr.export.exporter import export
from pisr.networks import checkpoint
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import PisrError, Upscaler, atomic
from pisr.training.cli import main

SHORT = """
validate_every = 3
warmup_steps = 2
precision = "float32"
network = {channels = 8, kernels = [2, 2, 3]}
data = {patch_size = 8, batch_size = 64, generated_share = 0.01}
teacher.steps = 4
student.steps = 4
polish.steps = 3
int8.steps = 4
"""


@pytest.fixture
def arguments(pictures, tmp_path):
    def make(out, recipe=SHORT, *more):
        (path := tmp_path / f"{out}.toml").write_text(recipe)
        return list(
            map(
                str,
                [
                    "--data",
                    pictures,
                    "--out",
                    tmp_path / out,
                    "--recipe",
                    path,
                    "--device",
                    "cpu",
                    *more,
                ],
            )
        )

    return make


def curve(folder):
    return [
        (row["stage"], float(row["psnr_db"]))
        for row in csv.DictReader((folder / "curve.csv").open())
    ]


def test_the_whole_pipeline_learns_and_draws_its_curve(arguments, tmp_path):
    recipe = "data.patch_size = 12\nteacher.steps = 60\nstudent.steps = 40\n"
    recipe += "polish.steps = 60\nint8.steps = 10\nwarmup_steps = 10"
    assert main(arguments("run", recipe, "--scale", 3)) == 0
    scores = curve(tmp_path / "run")
    assert list(dict(scores)) == ["teacher", "student", "polish", "int8"]
    assert scores[-1][1] > scores[0][1] + 1
    assert abs(dict(scores)["int8"] - dict(scores)["polish"]) < 0.2
    assert Image.open(tmp_path / "run/curve.png").width > 100
    trained = Checkpoint.load(tmp_path / "run")
    assert (trained.recipe.scale, trained.recipe.polish.steps, trained.int8.scale) == (3, 60, 3)


def test_stopping_after_every_write_resumes_to_the_same_weights(arguments, tmp_path, monkeypatch):
    assert main(arguments("whole")) == 0

    def write_then_stop(path, content):
        atomic.write_atomically(path, content)
        if path.name == "resume.safetensors":
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "write_atomically", write_then_stop)
    assert [main(arguments("stopped")) for _ in range(8)] == [130] * 7 + [0]
    whole, stopped = (
        (tmp_path / out / "model.safetensors").read_bytes() for out in ("whole", "stopped")
    )
    assert whole == stopped


def test_fsrcnn_goes_through_every_stage(arguments, tmp_path):
    recipe = SHORT.replace("channels = 8, kernels = [2, 2, 3]", 'family = "fsrcnn"')
    assert main(arguments("run", recipe.replace("batch_size = 64", "batch_size = 4"))) == 0
    assert list(dict(curve(tmp_path / "run"))) == ["teacher", "student", "polish", "int8"]
    int8 = Checkpoint.load(tmp_path / "run").int8
    torch.testing.assert_close(list(int8.weights), [layer.weight for layer in int8.layers()])


def test_a_killed_process_resumes_to_the_same_weights(arguments, tmp_path):
    with subprocess.Popen(command("pisr-train", *arguments("killed"))) as process:
        while not (tmp_path / "killed/model.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert main(arguments("killed")) == main(arguments("whole")) == 0
    whole, killed = (
        (tmp_path / out / "model.safetensors").read_bytes() for out in ("whole", "killed")
    )
    assert whole == killed


def test_two_processes_train_what_one_does(arguments, tmp_path):
    recipe = 'optimizer = "adam"' + SHORT
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29571"]
    run(*command("torchrun", *launch, "-m", "pisr.training", *arguments("two", recipe)))
    assert main(arguments("one", recipe)) == 0
    one, two = (Checkpoint.load(tmp_path / out).student.state_dict() for out in ("one", "two"))
    torch.testing.assert_close(one, two, atol=1e-3, rtol=0)


@pytest.mark.parametrize("rate", ["30.0", "1e30"])
def test_a_diverged_run_keeps_its_last_good_checkpoint(arguments, tmp_path, fails, rate):
    assert "polish stage diverged" in fails(
        main, *arguments("bad", SHORT + f"polish.learning_rate = {rate}")
    )
    assert main(arguments("good", SHORT.replace("polish.steps = 3", "polish.steps = 0"))) == 0
    bad, good = (Checkpoint.load(tmp_path / out).student.state_dict() for out in ("bad", "good"))
    torch.testing.assert_close(bad, good, atol=0, rtol=0)


def test_a_folder_is_never_taken_over_by_another_run(arguments, pictures, tmp_path, fails):
    assert main(arguments("run")) == 0
    before = (tmp_path / "run/model.safetensors").read_bytes()
    assert "another seed" in fails(main, *arguments("run", SHORT, "--seed", 1))
    more = shutil.copytree(pictures, tmp_path / "more")
    assert "other pictures" in fails(main, *arguments("run", SHORT, "--data", more))
    (tmp_path / "run/resume.safetensors").unlink()
    assert "would be overwritten" in fails(main, *arguments("run"))
    assert (tmp_path / "run/model.safetensors").read_bytes() == before


def test_init_carries_on_from_a_bundled_model(arguments, tmp_path):
    recipe = 'base = "finetune"\npolish.steps = 2\nint8.steps = 0\ndata.patch_size = 8'
    assert main(arguments("run", recipe, "--init", "large-x3")) == 0
    tuned, start = Checkpoint.load(tmp_path / "run"), Checkpoint.load("large-x3")
    assert (tuned.recipe.scale, tuned.recipe.network) == (3, start.recipe.network)
    torch.testing.assert_close(
        tuned.student.body.state_dict(), start.student.body.state_dict(), atol=0.01, rtol=0
    )


def test_a_fine_tune_resumes_after_its_starting_model_has_changed(arguments, tmp_path):
    recipe = 'base = "finetune"\npolish.steps = 1\nint8.steps = 0\ndata.patch_size = 8'
    start = shutil.copy(ROOT / "tests/fixtures/v1.safetensors", tmp_path)
    assert main(arguments("run", recipe, "--init", start)) == 0
    Checkpoint.load("large-x3").save(tmp_path / "v1.safetensors")
    assert main(arguments("run", recipe, "--init", start)) == 0
    assert Checkpoint.load(tmp_path / "run").recipe.scale == 2


def test_running_out_of_memory_names_the_settings_to_lower(arguments, fails, monkeypatch):
    monkeypatch.setattr(
        "pisr.training.objective.Objective.forward", lambda *_: torch.empty(1 << 58)
    )
    assert "lower data.batch_size" in fails(main, *arguments("run"))


def test_bad_checkpoints_are_explained(tmp_path):
    path, good = tmp_path / "bad.safetensors", (ROOT / "tests/fixtures/v1.safetensors").read_bytes()
    tensors = safetensors.torch.load(good)

    def resaved(tensors, **header):
        return safetensors.torch.save(
            tensors, {"pisr": json.dumps({"format_version": 1, "recipe": {}} | header)}
        )

    for content, words in [
        (b"", "damaged"),
        (good[:-9], "damaged"),
        (good[:-9] + bytes([good[-9] ^ 1]) + good[-8:], "damaged"),
        (b"\x80\x04pickle.", "damaged"),
        (safetensors.torch.save(tensors), "metadata"),
        (safetensors.torch.save(tensors, {"pisr": "[" * 100_000}), "damaged"),
        (good.replace(b'"F32"', b'"I32"'), "damaged"),
        (resaved(tensors, format_version=2), "upgrade pisr"),
    ]:
        path.write_bytes(content)
        with pytest.raises(PisrError, match=rf"bad\.safetensors.*{words}"):
            Checkpoint.load(path)


def test_files_of_format_version_1_still_open_and_give_the_same_picture(tmp_path):
    fixtures = ROOT / "tests/fixtures"
    export(Checkpoint.load(fixtures / "v1.safetensors"), tmp_path / "new.tflite")
    for path in (fixtures / "v1.tflite", fixtures / "v1.onnx", tmp_path / "new.tflite"):
        assert gap(Upscaler(path)(photo(16, 20)), Image.open(fixtures / "v1.png")) <= 1
