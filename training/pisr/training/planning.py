"""Decide what a run will do: a new recipe, or the one that its folder has begun."""

from pisr.networks.checkpoint import Checkpoint
from pisr.networks.spec import ModelSpec
from pisr.runtime.errors import PisrError
from pisr.training.recipe import Recipe, Table, flattened, make_recipe, with_base
from pisr.training.run_folder import RunFolder, RunState

# A named recipe may change between releases, but never in these.
_LASTING = ("scale", "network.family", "data.degradation")


def inherited(spec: ModelSpec, recipe: Table) -> Table:
    """What a run keeps from the model that it starts from, unless its own recipe differs."""
    kept = {"scale": spec.scale, "network": spec.model_dump(exclude={"scale"})}
    try:
        degradation = {"data": {"degradation": recipe["data"]["degradation"]}}
        make_recipe(extra := degradation | {"mix": recipe.get("mix", {})})
    except (KeyError, TypeError, PisrError):  # the record is of a recipe that no longer reads
        return kept
    return kept | extra


def new_run(request: Table, source: str) -> tuple[RunState, Checkpoint | None]:
    """The state before the first step, and the model to start from."""
    settings = with_base(request)
    init = settings.get("init")
    if not isinstance(init, str):
        return RunState(make_recipe(settings, source=source), request), None
    start = Checkpoint.load(init)
    terms = {"research_only": True} if start.research_only else {}
    recipe = make_recipe(inherited(start.spec, start.recipe), settings, terms, source=source)
    return RunState(recipe, request), start


def check_resumable(folder: RunFolder, state: RunState, request: Table, source: str) -> None:
    """A run keeps its saved recipe, whatever has since become of defaults and named recipes.

    So it resumes under the request that began it, or any other that comes to the same recipe.
    """
    saved, settings = state.recipe, with_base(request)
    if request == state.request:
        return
    kept = inherited(saved.spec, saved.model_dump()) if saved.init else {}
    terms = {"research_only": saved.research_only}
    changed = _differences(saved, make_recipe(kept, settings, terms, source=source))
    if state.request is None:  # only the user's own settings can be held against it
        own = dict(flattened(request))
        changed = [name for name in changed if name in own or name in _LASTING]
    if changed:
        raise folder.other_run(f"with another {changed[0]} setting")


def _differences(a: Recipe, b: Recipe) -> list[str]:
    first, second = (dict(flattened(recipe.model_dump())) for recipe in (a, b))
    return [name for name in first if first[name] != second[name]]
