import json
from dataclasses import replace

import pytest
import safetensors.torch
from PIL import Image
from support import ROOT, gap, photo

from pisr.export import export
from pisr.networks.checkpoint import Checkpoint, read_tensors
from pisr.runtime import PisrError, Upscaler

FIXTURES = ROOT / "tests/fixtures"


def test_bad_checkpoints_are_explained(tmp_path):
    path, good = tmp_path / "bad.safetensors", (FIXTURES / "v1.safetensors").read_bytes()
    tensors = safetensors.torch.load(good)
    crc32 = read_tensors(FIXTURES / "v1.safetensors")[1]["crc32"]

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
        (resaved(tensors, crc32=crc32), "describes no model"),
        (resaved(tensors, crc32=crc32, format_version=2, spec={}, research_only=None), "not fit"),
        (resaved(tensors, format_version=3), "upgrade pisr"),
    ]:
        path.write_bytes(content)
        with pytest.raises(PisrError, match=rf"bad\.safetensors.*{words}"):
            Checkpoint.load(path)


@pytest.mark.parametrize(
    ("checkpoint", "name"), [("v1.safetensors", "v1"), ("v1-runs/fsrcnn", "v1-fsrcnn")]
)
def test_files_of_format_1_still_open_and_give_the_same_image(tmp_path, checkpoint, name):
    Checkpoint.load(FIXTURES / checkpoint).save(tmp_path / "resaved")
    paths = [*FIXTURES.glob(f"{name}.tflite"), *FIXTURES.glob(f"{name}.onnx")]
    for source in (FIXTURES / checkpoint, tmp_path / "resaved"):
        paths.append(export(source, tmp_path / f"{len(paths)}.tflite", format="tflite").path)
    for path in paths:
        assert gap(Upscaler(path)(photo(16, 20)), Image.open(FIXTURES / f"{name}.png")) <= 1


def test_a_checkpoint_opens_whatever_has_become_of_its_recipe(tmp_path):
    saved = replace(Checkpoint.load("tiny-x2"), recipe={"a setting since renamed": [1]})
    saved.save(tmp_path / "model.safetensors")
    opened = Checkpoint.load(tmp_path)
    assert (opened.spec, opened.recipe, opened.research_only) == (saved.spec, saved.recipe, False)
