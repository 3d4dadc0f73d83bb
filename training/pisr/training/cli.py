"""pisr-train."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pisr.runtime.command import positive, run_command
from pisr.runtime.errors import PisrError, lacks_memory, needs_extra


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pisr-train",
        description="Train a student through every stage. Repeat the command to resume.",
    )
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        action="append",
        required=True,
        metavar="DIR",
        help="pictures to learn from; may be repeated",
    )
    add("--out", type=Path, required=True, metavar="RUN", help="folder for the model and its curve")
    add("--recipe", metavar="NAME_OR_TOML", help="default: 'default', or 'finetune' with --init")
    add("--scale", type=int, choices=(2, 3, 4), help="overrides the recipe's")
    add("--init", metavar="MODEL", help="start from a checkpoint, a run or a bundled model")
    add("--valid", type=Path, metavar="DIR", help="validation pictures (default: a few of --data)")
    add("--seed", type=int, help="overrides the recipe's")
    add("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")
    add("--threads", type=positive, help="CPU threads (default: PyTorch's choice)")
    return parser


def _train(arguments: argparse.Namespace) -> int:
    with needs_extra("train", "training"):
        import torch

        from pisr.data.dataset import Dataset
        from pisr.networks.checkpoint import Checkpoint, read_tensors
        from pisr.training.hardware import open_hardware
        from pisr.training.loop import Trainer
        from pisr.training.recipe import make_recipe, read_settings
        from pisr.training.run_folder import STATE_FILE

    source = arguments.recipe or ("finetune" if arguments.init else "default")
    options = {key: getattr(arguments, key) for key in ("scale", "init", "seed")}
    layers = [read_settings(source), {k: v for k, v in options.items() if v is not None}]
    recipe = make_recipe(*layers, source=source)
    if recipe.init is not None:
        # A run that has begun no longer needs the model it began from, which may have changed.
        state = arguments.out / STATE_FILE
        start = read_tensors(state)[1] if state.exists() else Checkpoint.load(recipe.init).recipe
        recipe = make_recipe(start.inherited(), *layers, source=source)
    if arguments.threads:
        torch.set_num_threads(arguments.threads)

    with (
        open_hardware(arguments.device) as hardware,
        closing(Dataset(arguments.data, arguments.valid, arguments.out)) as dataset,
    ):
        say = print if hardware.rank == 0 else lambda *_, **__: None
        for reason in dataset.unusable:
            say(f"skipped: {reason}", file=sys.stderr)
        trainer = Trainer(recipe, dataset, arguments.out, hardware)
        say(f"{len(dataset)} pictures, x{recipe.scale}, on {hardware.device}", flush=True)
        try:
            psnr_db = trainer.train()[-1].psnr_db
        except Exception as error:
            if not lacks_memory(error):
                raise
            raise PisrError(
                f"{source}: out of memory; close other programs and repeat the command, or lower "
                "data.batch_size or data.patch_size and train into a new folder"
            ) from error
        say(f"{trainer.folder.model_path}: validation {psnr_db:.3f} dB")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _train, argv)
