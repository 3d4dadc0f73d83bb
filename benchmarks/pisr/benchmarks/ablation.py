"""`python -m pisr.benchmarks.ablation` trains and scores every row of the PISR ablation."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pisr.runtime.command import positive, run_command
from pisr.runtime.errors import needs_extra
from pisr.runtime.progress import Progress, shown_progress

_FULL_METHOD = "ablation/7-laplace"
# Set5 at x2 with FSRCNN, in the order of the recipes. The paper has no equal-compute row.
_PAPER_DB = ("37.15", "37.19", "37.22", "37.23", "37.27", "37.31", "37.33", "")


def row_settings(row: str, recipe: str | None, student: str | None, steps: int | None) -> Any:
    """A row's part of the method, on `recipe`'s other settings, scaled to `steps` student steps."""
    from pisr.training.recipe import make_recipe, merge, read_request, with_base

    own, full = (with_base(read_request(name)) for name in (row, _FULL_METHOD))
    common = merge(full, with_base(read_request(recipe))) if recipe else full
    if student:
        common = merge(common, {"network": {"family": student}})
    budget = make_recipe(common, source=recipe or _FULL_METHOD)
    steps = steps or budget.student.steps
    changes = {
        "pisr": own.get("pisr", {}),
        "teacher": {"steps": -(-steps * budget.teacher.steps // max(budget.student.steps, 1))},
        "student": {"steps": steps * own["student"]["steps"] // full["student"]["steps"]},
        "polish": {"steps": 0},
        "int8": {"steps": 0},
    }
    return merge(common, changes)


def _spread(values: Sequence[float]) -> str:
    if not values:
        return ""
    return f"{fmean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def _table(arguments: argparse.Namespace, progress: Progress) -> str:
    with needs_extra("train", "the ablation"):
        from pisr.benchmarks.images import DegradedImages, score
        from pisr.benchmarks.torch_reference import float_reference
        from pisr.data.folders import find_images
        from pisr.networks.checkpoint import Checkpoint
        from pisr.training import train
        from pisr.training.recipe import recipe_names

    images = DegradedImages("", "bicubic", find_images(arguments.score), "luma")
    lines = [
        f"| Row | Teacher, validation | Student, validation | Student, {arguments.score.name} "
        "| Paper |",
        "|---|--:|--:|--:|--:|",
    ]
    rows = [name for name in recipe_names() if name.startswith("ablation/")]
    for row, paper_db in zip(rows, _PAPER_DB, strict=True):
        settings = row_settings(row, arguments.recipe, arguments.student, arguments.steps)
        teachers, students, scored = [], [], []
        for seed in range(arguments.seeds):
            run = arguments.out / f"{Path(row).name}-{seed}"
            print(run, file=sys.stderr)
            result = train(
                arguments.data,
                run,
                valid=arguments.valid,
                recipe=row,
                seed=seed,
                settings=settings,
                device=arguments.device,
                progress=progress,
            )
            last = {each.stage: each.psnr_db for each in result.scores}
            teachers += [last["teacher"]] if "teacher" in last else []
            students.append(last["student"])
            upscale = float_reference(Checkpoint.load(result.model_path), "luma")
            pairs = images.pairs(scale := result.recipe.scale)
            scored.append(fmean(score(upscale(low), high, scale).psnr_db for low, high in pairs))
        cells = [Path(row).name, *map(_spread, (teachers, students, scored)), paper_db]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _ablate(arguments: argparse.Namespace) -> int:
    with shown_progress() as progress:
        table = _table(arguments, progress)
    print(table)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m pisr.benchmarks.ablation",
        description="Train and score each row of the PISR ablation. Repeat the command to resume.",
    )
    add = parser.add_argument
    add("--data", type=Path, nargs="+", required=True, metavar="DIR", help="images to train on")
    add("--valid", type=Path, metavar="DIR", help="images to validate on")
    add("--score", type=Path, required=True, metavar="DIR", help="images to score, such as Set5")
    add("--out", type=Path, required=True, metavar="DIR", help="gets a folder for each run")
    add(
        "--student",
        choices=("plain", "fsrcnn", "vdsr", "unet"),
        help="the network (default: the recipe's)",
    )
    add(
        "--steps",
        type=positive,
        metavar="N",
        help="the student's steps; the teacher's keep their proportion (default: the recipe's)",
    )
    add(
        "--recipe",
        metavar="NAME_OR_FILE",
        help=f"the settings that all rows share, such as paper (default: {_FULL_METHOD})",
    )
    add("--seeds", type=positive, default=3, metavar="N", help="runs of each row (default: 3)")
    add("--device", default="auto", help="as for pisr-train (default: auto)")
    return run_command(parser, _ablate, argv)


if __name__ == "__main__":
    raise SystemExit(main())
