"""The float student in PyTorch, with the same 8-bit input and output as the file that it judges."""


from pisr.benchmarks.runner import Upscale
from pisr.export.network import Network, fuse
from pisr.export.reference import run_in_torch
from pisr.networks.checkpoint import Checkpoint
from pisr.runtime.arrays import Pixels
from pisr.runtime.backends import Backend
from pisr.runtime.catalog import InputKind
from pisr.runtime.engine import Engine


class _TorchBackend(Backend):
    def __init__(self, network: Network) -> None:
        self._network, self.channels, self.fixed_size = network, network.info.channels, None

    def feed(self, pixels: Pixels) -> None:
        self._input = pixels

    def invoke(self) -> None:
        self._output = run_in_torch(self._network, self._input)

    def result(self) -> Pixels:
        return self._output

    def describe(self) -> str:
        return "PyTorch"


def float_reference(checkpoint: Checkpoint, kind: InputKind) -> Upscale:
    session = _TorchBackend(fuse(checkpoint.student, kind, "float32"))
    return Engine.untiled(session, checkpoint.recipe.scale)
