import shutil
import signal
import subprocess
import time
import zlib

import pytest
import safetensors.torch
import torch
from support import ROOT, SHORT_RECIPE, command, gap, photo, run

from pisr.export.reference import run_in_torch
from pisr.networks import checkpoint
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import atomic
from pisr.training import recipe as recipes
from pisr.training import train
from pisr.training.cli import main
from pisr.training.run_folder import RunFolder

RELEASED_RUNS = ROOT / "tests/fixtures/v1-runs"
FIXTURES_ARITHMETIC = 2564350734  # on the Zen 5 that made them
FSRCNN = SHORT_RECIPE.replace("channels = 8, kernels = [2, 2, 3]", 'family = "fsrcnn"').replace(
    "patch_size = 8, batch_size = 64", "patch_size = 4, batch_size = 8"
)


def weights(folder):
    return safetensors.torch.load_file(folder / "model.safetensors")


def assert_same_weights(a, b):
    torch.testing.assert_close(weights(a), weights(b), atol=0, rtol=0)


@pytest.fixture
def stop_at_each_save(monkeypatch):
    def write_then_stop(path, content):
        atomic.write_atomically(path, content)
        if path.name == "resume.safetensors":
            raise KeyboardInterrupt

    return lambda: monkeypatch.setattr(checkpoint, "write_atomically", write_then_stop)


@pytest.mark.parametrize(
    ("recipe", "saves"),
    [(SHORT_RECIPE, 7), ('pisr.teacher = "none"\noptimizer = "adam"' + FSRCNN, 6)],
    ids=["plain", "fsrcnn"],
)
def test_stopping_after_every_save_resumes_to_the_same_weights(
    arguments, tmp_path, stop_at_each_save, recipe, saves
):
    assert main(arguments("whole", recipe)) == 0
    stop_at_each_save()
    assert [main(arguments("stopped", recipe)) for _ in range(saves + 1)] == [130] * saves + [0]
    assert_same_weights(tmp_path / "whole", tmp_path / "stopped")


def test_a_killed_process_resumes_to_the_same_weights_and_holds_its_folder_till_then(
    arguments, tmp_path, fails
):
    recipe = SHORT_RECIPE.replace("polish.steps = 3", "polish.steps = 9")
    with subprocess.Popen(command("pisr-train", *arguments("killed", recipe))) as process:
        while not (tmp_path / "killed/resume.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        try:
            assert "another run" in fails(main, *arguments("killed", recipe))
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert RunFolder(tmp_path / "killed").load_state().scores[-1].stage != "int8"
    assert (
        main(arguments("killed", recipe, "--workers", 1)) == main(arguments("whole", recipe)) == 0
    )
    assert_same_weights(tmp_path / "whole", tmp_path / "killed")


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_two_processes_train_what_one_does(arguments, tmp_path, optimizer):
    recipe = f'optimizer = "{optimizer}"' + SHORT_RECIPE
    launch = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m", "pisr.training"]
    run(*command("torchrun", *launch, *arguments("two", recipe, "--device", "auto")))
    assert main(arguments("one", recipe)) == 0
    folders = tmp_path / "one", tmp_path / "two"
    one, two = ([s.psnr_db for s in RunFolder(path).load_state().scores] for path in folders)
    assert two == pytest.approx(one, abs=0.1)
    # SOAP's first bases are partly rounding noise, so only its scores can be compared.
    if optimizer == "adam":
        torch.testing.assert_close(*map(weights, folders), atol=1e-3, rtol=1e-3)


def test_a_folder_is_never_taken_over_by_another_run(arguments, pictures, tmp_path, fails):
    assert main(arguments("run")) == 0
    before = (tmp_path / "run/model.safetensors").read_bytes()
    assert "another seed" in fails(main, *arguments("run", SHORT_RECIPE, "--seed", 1))
    assert "another mix.jpeg.share" in fails(
        main, *arguments("run", SHORT_RECIPE + "mix.jpeg.share = 0.5")
    )
    more = shutil.copytree(pictures, tmp_path / "more")
    twice = ["--data", pictures, "--data", more]
    assert "other images" in fails(main, *arguments("run", SHORT_RECIPE, *twice))
    (tmp_path / "run/resume.safetensors").unlink()
    assert "would be overwritten" in fails(main, *arguments("run"))
    assert (tmp_path / "run/model.safetensors").read_bytes() == before


def test_a_run_resumes_after_its_starting_model_and_base_recipe_have_changed(
    arguments, tmp_path, stop_at_each_save, monkeypatch
):
    recipe = 'base = "finetune"\nvalidate_every = 2\npolish.steps = 4\nint8.steps = 0\n'
    start = shutil.copy(ROOT / "tests/fixtures/v1.safetensors", tmp_path)
    line = recipe + "data.patch_size = 8", "--init", start
    assert main(arguments("whole", *line)) == 0
    stop_at_each_save()
    assert main(arguments("stopped", *line)) == 130
    Checkpoint.load("large-x3").save(tmp_path / "v1.safetensors")
    monkeypatch.setattr(recipes, "FOLDER", shutil.copytree(recipes.FOLDER, tmp_path / "recipes"))
    (recipes.FOLDER / "finetune.toml").write_text("polish.learning_rate = 1")
    assert [main(arguments("stopped", *line)) for _ in range(2)] == [130, 0]
    assert_same_weights(tmp_path / "whole", tmp_path / "stopped")


def test_a_run_that_lies_among_its_data_resumes(pictures, tmp_path):
    data = shutil.copytree(pictures, tmp_path / "data")
    settings = {"polish": {"steps": 1}, "int8": {"steps": 0}, "data": {"patch_size": 8}}
    first, again = (train(data, data / "run", init="tiny-x2", settings=settings) for _ in range(2))
    assert first == again


def arithmetic_checksum():
    """Of how this processor's kernels round. SOAP's first steps magnify any difference."""
    x = torch.rand(32, 4, 9, 9, generator=torch.Generator().manual_seed(0))
    x.requires_grad_()
    torch.conv2d(x, x[:4, :, :2, :2]).square().mean((1, 2, 3)).sqrt().mean().backward()
    rows = x.grad.flatten(1)[:, :64]
    basis = torch.linalg.eigh(rows.T @ rows)[1]
    return zlib.crc32(basis.numpy().tobytes() + torch.backends.cpu.get_cpu_capability().encode())


@pytest.mark.parametrize(
    "stopped", ["plain/teacher", "plain/student", "plain/polish", "plain/int8", "fsrcnn/int8"]
)
def test_an_unfinished_run_of_format_1_reaches_the_released_weights(stopped, tmp_path):
    released = (RELEASED_RUNS / stopped).parent
    shutil.copy(RELEASED_RUNS / f"{stopped}.safetensors", tmp_path / "resume.safetensors")
    train(RELEASED_RUNS / "images", tmp_path, recipe=released / "recipe.toml", device="cpu")
    if stopped.endswith("int8") or arithmetic_checksum() == FIXTURES_ARITHMETIC:
        torch.testing.assert_close(weights(tmp_path), weights(released), atol=1e-3, rtol=0)
    graphs = (graph_for(Checkpoint.load(each).int8, "rgb") for each in (tmp_path, released))
    assert gap(*(run_in_torch(graph, photo(24, 24)) for graph in graphs)) <= 2


def test_a_run_of_format_1_is_held_to_its_users_own_settings(tmp_path, fails):
    shutil.copy(RELEASED_RUNS / "plain/int8.safetensors", tmp_path / "resume.safetensors")
    line = ["--data", RELEASED_RUNS / "images", "--out", tmp_path]
    assert "another seed" in fails(main, *line, "--seed", 5)
    assert "another network.family" in fails(main, *line, "--recipe", "paper")
    assert main(list(map(str, line))) == 0  # whatever the default recipe has become
