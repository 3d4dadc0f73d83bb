"""`python -m pisr.export.bundle [NAME...]` rewrites bundled checkpoints' int8 TFLite files."""

import sys
from typing import get_args

from pisr.export.exporter import export
from pisr.runtime import catalog
from pisr.runtime.atomic import write_atomically
from pisr.runtime.casts import without_casts


def bundle(name: str) -> None:
    for kind in get_args(catalog.InputKind):
        path = export(name, catalog.bundled_file(name, kind), input=kind).path
        write_atomically(catalog.int8_ends_file(name, kind), without_casts(path.read_bytes()))


if __name__ == "__main__":
    for name in sys.argv[1:] or catalog.bundled_names():
        bundle(name)
