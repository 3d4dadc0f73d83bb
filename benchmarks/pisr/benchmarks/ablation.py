"""`python -m pisr.benchmarks.ablation` trains and scores every row of the PISR ablation."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from statistics import fmean, stdev

from pisr.runtime.command import positive, run_command
from pisr.runtime.errors import needs_extra

# Set5 at x2 with FSRCNN, in the order of the recipes; the last row is ours alone.
PAPER_DB = ("37.15", "37.19", "37.22", "37.23", "37.27", "37.31", "37.33", "")


def _spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{fmean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def _ablate(arguments: argparse.Namespace) -> int:
    with needs_extra("train", "the ablation"):
        from pisr.benchmarks.quality import picture_sets, score
        from pisr.benchmarks.torch_reference import float_reference
        from pisr.data.dataset import Dataset
        from pisr.networks.checkpoint import Checkpoint
        from pisr.training.hardware import open_hardware
        from pisr.training.loop import Trainer
        from pisr.training.recipe import make_recipe, read_settings, recipe_names

    (pictures,) = picture_sets([arguments.score])
    names = [name for name in recipe_names() if name.startswith("ablation/")]
    lines = [
        f"| Row | Teacher, validation | Student, validation | Student, {pictures.name} | Paper |",
        "|---|--:|--:|--:|--:|",
    ]
    with (
        open_hardware() as hardware,
        closing(Dataset(arguments.data, arguments.valid, arguments.out)) as dataset,
    ):
        for name, paper_db in zip(names, PAPER_DB, strict=True):
            teachers, students, scored = [], [], []
            for seed in range(arguments.seeds):
                recipe = make_recipe(read_settings(name), {"seed": seed})
                run = arguments.out / f"{Path(name).name}-{seed}"
                print(run, file=sys.stderr)
                last = {s.stage: s.psnr_db for s in Trainer(recipe, dataset, run, hardware).train()}
                teachers += [last["teacher"]] if "teacher" in last else []
                students.append(last["student"])
                upscale = float_reference(Checkpoint.load(run), "luma")
                pairs = pictures.pairs(recipe.scale, "luma", "bicubic")
                scored.append(
                    fmean(score(upscale(low), high, recipe.scale).psnr_db for low, high in pairs)
                )
            cells = [Path(name).name, *map(_spread, (teachers, students, scored)), paper_db]
            lines.append(f"| {' | '.join(cells)} |")
    print("\n".join(lines))
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="ablation", description="Repeat the command to resume.")
    parser.add_argument("--data", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--valid", type=Path, metavar="DIR")
    parser.add_argument("--score", type=Path, required=True, metavar="DIR", help="such as Set5")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seeds", type=positive, default=3)
    raise SystemExit(run_command(parser, _ablate, None))
