"""The float student in PyTorch, with the same 8-bit input and output as the file that it judges."""

from pisr.export.reference import run_in_torch
from pisr.networks import graph as graphs
from pisr.networks.channels import graph_for
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import Backend
from pisr.runtime.catalog import InputKind
from pisr.runtime.engine import Engine
from pisr.runtime.metadata import ModelInfo


class _TorchBackend(Backend):
    def __init__(self, graph: graphs.Graph) -> None:
        self._graph, self.channels, self.fixed_size = graph, graphs.channels(graph), None

    def feed(self, pixels: Pixels) -> None:
        self._input = pixels

    def invoke(self) -> None:
        self._output = run_in_torch(self._graph, self._input)

    def result(self) -> Pixels:
        return self._output

    def describe(self) -> str:
        return "PyTorch"


def float_reference(checkpoint: Checkpoint, kind: InputKind, strength: float = 1.0) -> Engine:
    """What a float32 file that takes `kind` should give."""
    graph = graph_for(checkpoint.student, kind)
    info = ModelInfo(graphs.scale(graph), kind, 2 * graphs.halo(graph) + 1, graphs.alignment(graph))
    return Engine(lambda: _TorchBackend(graph), info, strength=strength)
