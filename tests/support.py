"""Helpers that several test files share."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

ROOT = Path(__file__).parent.parent


def shared(relative):
    """A path in the shared data, which is not part of the project."""
    if not os.environ.get("PISR_SHARED"):
        pytest.skip("set PISR_SHARED to the folder that holds data/, peers/ and formats/")
    return Path(os.environ["PISR_SHARED"], relative)


def noise(*shape, seed=0, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def photo(height=96, width=128):
    """The face in scikit-image's public-domain astronaut."""
    from skimage.data import astronaut

    return np.ascontiguousarray(astronaut()[40 : 40 + height, 150 : 150 + width])


def gap(a, b):
    """The largest difference between two pictures of one shape."""
    assert np.shape(a) == np.shape(b)
    return int(np.abs(np.asarray(a, np.int64) - b).max())


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean(np.square(np.asarray(a, float) - b)))


def stock(path, pixels, interpreter=Interpreter):
    """Run a uint8 .tflite file as an app would, with none of our code."""
    loaded = interpreter(str(path))
    (source,), (result,) = loaded.get_input_details(), loaded.get_output_details()
    batch = np.atleast_3d(pixels)[None]
    loaded.resize_tensor_input(source["index"], batch.shape)
    loaded.allocate_tensors()
    loaded.set_tensor(source["index"], np.ascontiguousarray(batch))
    loaded.invoke()
    output = loaded.get_tensor(result["index"])[0]
    return output if pixels.ndim == 3 else output[..., 0]


def command(name, *arguments):
    """The argument list for one of the installed commands."""
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def run(*arguments, **options):
    """Run a program that must succeed, and return what it printed."""
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def without(modules, entry, *arguments, **options):
    """Run a command's main in a Python that lacks these modules."""
    code = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); "
    code += f"from pisr.{entry}.cli import main; sys.exit(main())"
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, **options)


def examples(page, language):
    """The code blocks of a page under docs/."""
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def spoilt(path, folder):
    """Bad copies of a model file, each with the word that its error must have."""
    content = path.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    cases = [
        (b"", "metadata"),
        (b"not a model", "metadata"),
        (content.replace(b"pisr_crc32", b"other_tool"), "metadata"),
        (flipped, "damaged"),
        (content[:-100], "damaged|metadata"),
        (content.replace(b'"scale": 2', b'"scale": 9'), "damaged"),
        (content.replace(b'"format_version": 1', b'"format_version": 3'), "newer"),
    ]
    for number, (bad, word) in enumerate(cases):
        (copy := folder / f"bad{number}{path.suffix}").write_bytes(bad)
        yield copy, word


SHORT_RECIPE = """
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
