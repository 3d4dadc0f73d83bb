"""What runs inside the emulator: upscale the given pictures, and mark off frames to be counted."""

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
    """Each job's outputs go to its folder, as N.npy for picture N and facts.json for the frames."""
    cv2.setNumThreads(1)
    gc.disable()
    for job in json.loads(job_file.read_text()):
        runner, folder, facts = Runner(Path(job["model"])), Path(job["folder"]), []
        for number, picture in enumerate(job["pictures"]):
            np.save(folder / f"{number}.npy", runner.upscale(np.load(picture)))
        for frame in job["frames"]:
            fed = runner.prepare(np.load(frame))
            _counted(runner.session.invoke)
            if runner.ours:
                runner.upscale(fed)  # the first frame of a size sets the interpreter up
            _counted(partial(runner.upscale, fed))
            facts.append([fed.shape[1], len(fed), 1, runner.session.describe()])
        (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
