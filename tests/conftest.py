import functools
import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests themselves run in parallel


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """exported(name, file_format, precision, kind, size) is the path of that file."""

    @functools.cache
    def export_once(name="small-x2", file_format="tflite", precision="int8", kind="rgb", size=None):
        from pisr.export.exporter import export
        from pisr.networks.checkpoint import Checkpoint

        path = tmp_path_factory.mktemp("exported") / f"model.{file_format}"
        export(Checkpoint.load(name), path, file_format, precision, kind, size)
        return path

    return export_once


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
