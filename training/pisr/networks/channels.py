"""Turn a student's graph into the one for an RGB file, or for a luma file."""

import torch

from pisr.networks import residual
from pisr.networks.graph import Graph, Quant, channels, convs, scale
from pisr.networks.int8 import Int8Student
from pisr.networks.quantization import quantized, quantized_skip, round_rgb_weights
from pisr.networks.students import Student
from pisr.runtime.catalog import InputKind


def luma_to_rgb(graph: Graph) -> Graph:
    """The head takes luma from RGB, the tail corrects all three alike; chroma is interpolated."""
    body, layers, factor = residual.without_ends(graph), convs(graph), scale(graph)
    head, tail, corrects = layers["head"], layers["tail"], residual.is_residual(graph)
    head = head._replace(weight=head.weight * residual.LUMA.view(1, 3, 1, 1))
    weight, bias = (tensor.repeat_interleave(3, 0) for tensor in (tail.weight, tail.bias))
    tail = tail._replace(weight=weight, bias=bias)
    skips = [residual.skip_conv(residual.colour_skip(residual.quadratic_kernels(factor), corrects))]
    if tail.quant is not None:
        head, skip = round_rgb_weights(head), quantized_skip(skips[0])
        scales, zero_point = tail.quant
        tail = tail._replace(quant=Quant(scales.repeat_interleave(3), zero_point))
        assert skip.quant is not None
        # Chroma alone needs nine bits, so one skip carries its positive part and one the rest.
        below = skip._replace(quant=skip.quant._replace(zero_point=127))
        skips = [skip] if corrects else [skip, below]
    return residual.with_ends(body | {"head": head, "tail": tail}, factor, *skips)


def rgb_to_luma(graph: Graph) -> Graph:
    """What an unrounded colour graph does to the luma of a grey image."""
    body, layers, factor = residual.without_ends(graph), convs(graph), scale(graph)
    head, tail = layers["head"], layers["tail"]
    weight = torch.einsum("pciyx,c->piyx", tail.weight.unflatten(0, (-1, 3)), residual.LUMA)
    body["head"] = head._replace(weight=head.weight.sum(1, keepdim=True))
    body["tail"] = tail._replace(weight=weight, bias=tail.bias.view(-1, 3) @ residual.LUMA)
    return residual.with_ends(body, factor, residual.skip_conv(residual.nearest_skip(factor)))


@torch.no_grad()
def graph_for(student: Student, kind: InputKind) -> Graph:
    """The graph of a file that takes `kind`. It is in int8 if the student is an Int8Student."""
    graph = student.graph()
    if channels(graph) == 1:
        return luma_to_rgb(graph) if kind == "rgb" else graph
    if kind == "rgb":
        return graph
    if isinstance(student, Int8Student):
        return quantized(rgb_to_luma(student.unrounded_graph()))
    return rgb_to_luma(graph)
