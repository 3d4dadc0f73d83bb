"""A student's weights after calibration, which quantization-aware training fine-tunes."""

from collections.abc import Sequence

from torch import Tensor, nn

from pisr.networks.calibration import CLIPPED_SHARE, calibrated, without_prelu
from pisr.networks.graph import Graph, convs
from pisr.networks.quantization import quantized
from pisr.networks.students import Student


class Int8Student(Student):
    """Calibrated on `batches`. Without them it has the right shape, for saved weights to fill."""

    def __init__(
        self, student: Student, batches: Sequence[Tensor] = (), clipped_share: float = CLIPPED_SHARE
    ) -> None:
        super().__init__(student.spec)
        graph = student.graph()
        self._graph = calibrated(graph, batches, clipped_share) if batches else without_prelu(graph)
        trained = {name: op for name, op in convs(self._graph).items() if name != "skip"}
        self._names = list(trained)
        self.weights = nn.ParameterList(op.weight for op in trained.values())
        self.biases = nn.ParameterList(op.bias for op in trained.values())

    def unrounded_graph(self, weights: Sequence[Tensor] | None = None) -> Graph:
        """With these `weights` in place of its own, if they are given."""
        layers = convs(self._graph)
        parts = zip(self._names, weights or self.weights, self.biases, strict=True)
        return self._graph | {name: layers[name]._replace(weight=w, bias=b) for name, w, b in parts}

    def graph(self) -> Graph:
        return quantized(self.unrounded_graph())

    def round_weights(self, least_count: int) -> None:
        """In layers of at least so many weights, drop what quantization rounds away."""
        layers = convs(self.graph())
        for name, weight in zip(self._names, self.weights, strict=True):
            if weight.numel() >= least_count:
                weight.detach().copy_(layers[name].weight)
