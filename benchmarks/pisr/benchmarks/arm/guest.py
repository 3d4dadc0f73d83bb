"""What runs inside the emulator: upscale the given images, and mark the frames to be counted."""

import gc
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from pisr.benchmarks.runner import Runner


def _counted(call: Callable[[], object]) -> None:
    os.getppid()  # the plugin's mark
    call()
    os.getppid()


def main(job_file: Path) -> None:
    """Each job's outputs go to its folder, under their inputs' names, and then facts.json."""
    cv2.setNumThreads(1)
    gc.disable()
    for job in json.loads(job_file.read_text()):
        runner, folder, facts = Runner(Path(job["model"])), Path(job["folder"]), []
        folder.mkdir()
        for image in map(Path, job["images"]):
            np.save(folder / image.name, runner.upscale(np.load(image)))
        for frame in job["frames"]:
            fed = runner.prepare(np.load(frame))
            _counted(runner.backend.invoke)
            if runner.upscaler is not None:
                runner.upscale(fed)  # the first frame of a size sets the interpreter up
            _counted(partial(runner.upscale, fed))
            facts.append([fed.shape[1::-1], runner.describe_backend(), runner.input_shape(fed)])
        (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
