"""`python -m pisr.export.bundle` rewrites each bundled checkpoint's RGB and luma int8 files."""

from typing import get_args

from pisr.export.exporter import export
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime import catalog

if __name__ == "__main__":
    for name in catalog.bundled_names():
        for kind in get_args(catalog.InputKind):
            export(Checkpoint.load(name), catalog.bundled_file(name, kind), kind=kind)
