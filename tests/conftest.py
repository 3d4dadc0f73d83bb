import functools
import os
from contextlib import suppress
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests themselves run in parallel


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """exported(name, file_format, precision, kind, size) is the path of that file.

    `name` may also be a path or a Checkpoint, and other keywords go to `export`.
    """
    done = []

    def export_once(
        name="small-x2", file_format="tflite", precision="int8", kind="rgb", size=None, **more
    ):
        from pisr.export import export

        options = {"format": file_format, "precision": precision, "input": kind, "size": size}
        request = name, options | more
        if not any(request == earlier for earlier, _ in done):
            path = tmp_path_factory.mktemp("exported") / f"model.{file_format}"
            done.append((request, export(name, path, **options, **more).path))
        return next(path for earlier, path in done if request == earlier)

    return export_once


@pytest.fixture(scope="session")
def untrained():
    """untrained(**spec) is a seeded Checkpoint, such as untrained(family="unet", input="rgb")."""

    @functools.cache
    def checkpoint(**spec):
        import torch

        from pisr.networks.checkpoint import Checkpoint
        from pisr.networks.spec import ModelSpec
        from pisr.networks.students import make_student

        with torch.random.fork_rng():
            torch.manual_seed(0)
            return Checkpoint(make_student(ModelSpec(**spec)).requires_grad_(False))

    return checkpoint


@pytest.fixture
def fails(capsys):
    """fails(main, *arguments) runs a command that must fail, and returns its message."""

    def run(main, *arguments):
        assert main(list(map(str, arguments))) == 1
        return capsys.readouterr().err

    return run


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """A folder of small photos."""
    from PIL import Image
    from skimage import data

    folder = tmp_path_factory.mktemp("pictures")
    for name in ("astronaut", "camera", "chelsea", "coffee"):
        Image.fromarray(getattr(data, name)()[100:228, 150:290]).save(folder / f"{name}.png")
    return folder


@pytest.fixture(autouse=True)
def normal_priority():
    """For root, SVT-AV1 makes its caller's thread real-time, and a later spin-wait then hangs."""
    yield
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # the thread has ended
            if os.sched_getscheduler(int(thread.name)) == os.SCHED_FIFO:
                os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))
