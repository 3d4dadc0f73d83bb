"""`train`: the whole job of pisr-train."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch

from pisr.data import folders
from pisr.data.dataset import Dataset, DatasetBuilder
from pisr.data.pairs import find_pairs
from pisr.data.teacher import OutsideTeacher
from pisr.runtime.atomic import claim
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress, no_progress
from pisr.training.hardware import Hardware, open_hardware
from pisr.training.loop import Trainer
from pisr.training.planning import check_resumable, new_run
from pisr.training.recipe import Recipe, Table, merge, read_request
from pisr.training.run_folder import RunFolder, Score

Location = str | os.PathLike[str]
_MAX_DEFAULT_WORKERS = 8


@dataclass(frozen=True)
class TrainingResult:
    """Scores are validation PSNR in dB, on full-range luma."""

    model_path: Path
    recipe: Recipe
    scores: list[Score]
    bicubic_db: float
    start_db: float | None  # the `init` model's, if it has the same scale
    held_out: bool  # False if there was only one image, which validated as well as trained
    skipped: list[str]  # why each unusable file was passed over

    @property
    def psnr_db(self) -> float:
        return self.scores[-1].psnr_db


def train(
    data: Location | Sequence[Location] = (),
    out: Location = "run",
    *,
    pairs: tuple[Location, Location] | None = None,
    teacher: Location | None = None,
    valid: Location | None = None,
    recipe: Location | None = None,
    scale: int | None = None,
    init: Location | None = None,
    seed: int | None = None,
    settings: Table | None = None,
    device: str = "auto",
    threads: int | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], None] = lambda line: None,
) -> TrainingResult:
    """Train a student into the folder `out`, or resume the run that is there.

    The arguments are pisr-train's options. `settings` overrides the recipe, in the same nested
    tables. `notify` is told, before the first step, what was skipped and what will be trained on.
    """
    roots = [Path(data)] if isinstance(data, str | os.PathLike) else list(map(Path, data))
    if bool(roots) == bool(pairs) or (pairs and teacher):
        raise PisrError("give either --data, with or without --teacher, or else --pairs")
    source = os.fspath(recipe or ("finetune" if init else "default"))
    options = {"scale": scale, "init": init and os.fspath(init), "seed": seed}
    request = merge(read_request(source), settings or {})
    request |= {key: value for key, value in options.items() if value is not None}
    folder, valid = RunFolder(Path(out)), Path(valid) if valid else None

    with open_hardware(device, threads) as hardware, ExitStack() as stack:
        leads = hardware.rank == 0
        if not leads:
            progress, notify = no_progress, lambda line: None
        files = pairs and find_pairs(Path(pairs[0]), Path(pairs[1]), request.get("scale"))
        model = OutsideTeacher(Path(teacher), torch.get_num_threads()) if teacher else None
        if model and request.get("scale") not in (None, model.scale):
            raise PisrError(
                f"{teacher} is x{model.scale}, not x{request['scale']}; leave out the scale"
            )
        if found := files or model:
            request["scale"] = found.scale
        if not folder.state_path.exists():
            for root in filter(Path.is_dir, roots):
                folders.refuse_pairs(root, "pisr-train")
            new_run(request, source)  # a bad recipe leaves no folder behind

        folder.path.mkdir(parents=True, exist_ok=True)
        if leads:
            stack.enter_context(claim(folder.path))
        state, start = hardware.from_first(folder.load_state() if leads else None), None
        if state is None:
            state, start = new_run(request, source)
        else:
            check_resumable(folder, state, request, source)
        _check_batch_size(state.recipe, hardware)

        builder = _dataset_builder(state.recipe, folder, hardware.rank, progress)
        stack.callback(_clear_decoded_images, builder.folder)
        if files:
            dataset = builder.from_pairs(files, valid)
        elif model and not state.recipe.data.pool:
            dataset = builder.from_teacher(roots, valid, model)
        else:
            dataset = builder.from_sharp_images(roots, valid, model)
        for reason in builder.skipped:
            notify(f"skipped: {reason}")
        if state.fingerprint not in (None, dataset.fingerprint):
            raise folder.other_run("on other images" + ", or with another teacher" * bool(model))
        state.fingerprint = dataset.fingerprint

        if workers is None:
            spare = min((os.cpu_count() or 1) - 1, _MAX_DEFAULT_WORKERS)
            workers = 0 if hardware.device.type == "cpu" else spare
        trainer = Trainer(state, dataset, folder, hardware, workers, progress)
        if start is not None:
            trainer.start_from(start, str(state.recipe.init))
        _announce(dataset, state.recipe, hardware, notify)
        try:
            trainer.train()
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            raise PisrError(
                f"{source}: out of memory; close other programs and repeat the command, or lower "
                "data.batch_size or data.patch_size and train into a new folder"
            ) from error
    bicubic_db = trainer.validation.psnr_db(trainer.validation.bicubic)
    scores = state.scores, bicubic_db, state.start_db
    return TrainingResult(
        folder.model_path, state.recipe, *scores, dataset.held_out, builder.skipped
    )


def _check_batch_size(recipe: Recipe, hardware: Hardware) -> None:
    if recipe.data.batch_size % hardware.processes:
        raise PisrError(
            f"data.batch_size {recipe.data.batch_size} cannot be shared between "
            f"{hardware.processes} processes; set it to a multiple of {hardware.processes}"
        )


def _dataset_builder(
    recipe: Recipe, folder: RunFolder, rank: int, progress: Progress
) -> DatasetBuilder:
    cache = (
        folder.cache_path.with_name(f"{folder.cache_path.name}-{rank}")
        if rank
        else folder.cache_path
    )
    charts = folder.curve_path, folder.samples_path, folder.comparison_path
    ignored = frozenset(path.resolve() for path in charts)
    channels = recipe.network.image_channels
    return DatasetBuilder(
        cache, recipe.scale, channels, recipe.data, recipe.mix, recipe.seed, progress, ignored
    )


def _clear_decoded_images(cache: Path) -> None:
    """They are quick to make again. A teacher's results and a pool are not, so they stay."""
    shutil.rmtree(cache / "images", ignore_errors=True)
    if cache.is_dir() and not any(cache.iterdir()):
        cache.rmdir()


def _announce(
    dataset: Dataset, recipe: Recipe, hardware: Hardware, notify: Callable[[str], None]
) -> None:
    notify(
        f"{dataset.count} image{'s' * (dataset.count > 1)}, x{recipe.scale}, on {hardware.device}"
    )
    if not dataset.held_out:
        notify(
            "no image can be held out, so validation is on a training image; add more, or --valid"
        )


def _is_out_of_memory(error: Exception) -> bool:
    # PyTorch's CPU allocator has no error type of its own.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(
        error
    )
