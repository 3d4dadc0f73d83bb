"""A file repeats its input's edges, to make the halo that the graph reads."""

from pisr.export.settings import Size
from pisr.networks.graph import Crop, Graph, alignment, halo


def input_halos(graph: Graph) -> dict[str, int]:
    """The halo of "input" and of each crop of it. A writer makes those crops by padding less."""
    halos = {"input": halo(graph)}
    for name, op in graph.items():
        if isinstance(op, Crop) and op.x in halos:
            halos[name] = halos[op.x] - op.pixels
    return halos


def alignment_padding(graph: Graph, size: Size | None) -> Size:
    """The columns and rows that a file of a fixed size adds to its input, and then crops."""
    width, height = size or (0, 0)
    return -width % alignment(graph), -height % alignment(graph)
