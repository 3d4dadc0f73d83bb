"""`train`: the whole job of pisr-train."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from pisr.data.dataset import Dataset, DatasetBuilder
from pisr.data.inputs import Location, open_inputs
from pisr.runtime.atomic import claim
from pisr.runtime.errors import PisrError
from pisr.runtime.progress import Progress, no_progress
from pisr.training.hardware import Hardware, open_hardware
from pisr.training.loop import Trainer
from pisr.training.planning import check_resumable, new_run
from pisr.training.recipe import Recipe, Table, merge, read_request
from pisr.training.run_folder import RunFolder, Score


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
    source = os.fspath(recipe or ("finetune" if init else "default"))
    options = {"scale": scale, "init": init and os.fspath(init), "seed": seed}
    request = merge(read_request(source), settings or {})
    request |= {key: value for key, value in options.items() if value is not None}
    folder = RunFolder(Path(out))

    with open_hardware(device, threads) as hardware, ExitStack() as stack:
        leads = hardware.rank == 0
        if not leads:
            progress, notify = no_progress, lambda line: None
        inputs = open_inputs(
            data, pairs, teacher, valid, request.get("scale"), torch.get_num_threads()
        )
        if inputs.scale:
            request["scale"] = inputs.scale
        state, start = None, None
        if not hardware.from_first(folder.state_path.exists()):  # bad input leaves no folder behind
            inputs.refuse_folders_of_pairs()
            state, start = new_run(request, source)

        folder.path.mkdir(parents=True, exist_ok=True)
        if leads:
            stack.enter_context(claim(folder.path))
        if saved := hardware.from_first(folder.load_state() if leads else None):
            check_resumable(folder, saved, request, source)
            state, start = saved, None
        assert state is not None
        _check_batch_size(state.recipe, hardware)

        builder = _dataset_builder(state.recipe, folder, hardware.rank, progress)
        stack.callback(builder.clear_decoded_images)
        dataset = inputs.dataset(builder)
        if state.fingerprint not in (None, dataset.fingerprint):
            raise folder.other_run("on other images" + ", or with another teacher" * bool(teacher))
        state.fingerprint = dataset.fingerprint
        for line in _summary(dataset, builder.skipped, state.recipe, hardware):
            notify(line)

        workers = hardware.default_workers if workers is None else workers
        with _explain_out_of_memory(source):
            trainer = Trainer(state, dataset, folder, hardware, workers, progress)
            if start is not None:
                trainer.start_from(start, str(state.recipe.init))
            trainer.train()
    return TrainingResult(
        folder.model_path,
        state.recipe,
        state.scores,
        trainer.validation.psnr_db(trainer.validation.bicubic),
        state.start_db,
        dataset.held_out,
        builder.skipped,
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


def _summary(
    dataset: Dataset, skipped: list[str], recipe: Recipe, hardware: Hardware
) -> Iterator[str]:
    yield from (f"skipped: {reason}" for reason in skipped)
    yield f"{dataset.count} image{'s' * (dataset.count > 1)}, x{recipe.scale}, on {hardware.device}"
    if not dataset.held_out:
        yield "none can be held out, so validation is on a training image; add more, or --valid"


@contextmanager
def _explain_out_of_memory(source: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # PyTorch's CPU allocator has no error type of its own.
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not typed and "DefaultCPUAllocator" not in str(error):
            raise
        raise PisrError(
            f"{source}: out of memory; close other programs and repeat the command, or lower "
            "data.batch_size or data.patch_size and train into a new folder"
        ) from error
