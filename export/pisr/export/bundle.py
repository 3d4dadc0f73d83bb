"""`python -m pisr.export.bundle [NAME...]` rewrites bundled checkpoints' int8 TFLite files."""

import sys
from typing import get_args

from pisr.export.exporter import export
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import catalog
from pisr.runtime.atomic import write_atomically
from pisr.runtime.casts import without_casts

_LARGE_LAYER_WEIGHTS = 4096


def _round_large_layers(name: str) -> None:
    """Keep only the bfloat16 precision that they trained in, which halves their compressed size."""
    model = Checkpoint.load(name)
    if model.int8:
        model.int8.round_weights(_LARGE_LAYER_WEIGHTS)  # so that bfloat16 changes no integer
    for student in filter(None, (model.student, model.int8)):
        for weight in student.parameters():
            if weight.numel() >= _LARGE_LAYER_WEIGHTS:
                weight.copy_(weight.bfloat16())
    model.save(catalog.FOLDER / f"{name}.safetensors")


def bundle(name: str) -> None:
    if name.startswith("large"):
        _round_large_layers(name)
    for kind in get_args(catalog.InputKind):
        path = export(name, catalog.bundled_file(name, kind), input=kind).path
        if catalog.has_int8_ends(name):
            write_atomically(catalog.int8_ends_file(name, kind), without_casts(path.read_bytes()))


if __name__ == "__main__":
    for name in sys.argv[1:] or catalog.bundled_names():
        bundle(name)
