import pytest
from media.image_support import MODEL

from pisr.media.cli import main


@pytest.fixture
def upscaled(tmp_path):
    """upscaled(source, ending, *options) runs the command on an image, and returns the output."""

    def run(source, ending=None, *options):
        target = tmp_path / f"out{ending or source.suffix}"
        assert main([str(source), "-o", str(target), "--force", "--model", MODEL, *options]) == 0
        return target

    return run


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
