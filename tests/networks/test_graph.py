import pytest
import torch
import torch.nn.functional as F

from pisr.networks import graph as graphs
from pisr.networks.calibration import calibrated
from pisr.networks.channels import graph_for
from pisr.networks.graph import ACTIVATION_SCALE, Conv, Quant, convolve, convs, run, upscale
from pisr.networks.int8 import Int8Student
from pisr.networks.quantization import integers, whole_kernels
from pisr.networks.residual import LUMA
from pisr.networks.spec import ModelSpec
from pisr.networks.students import make_student

RESIDUAL = [
    ModelSpec(kernels=(2, 2), scale=3),
    ModelSpec(kernels=(3, 1, 3), input="rgb", scale=4),
    ModelSpec(kernels=(3, 2, 2, 2, 2), scale=3),
    ModelSpec(family="unet", input="rgb"),
    ModelSpec(family="unet", widths=(4, 8, 8), depths=(2, 2, 1, 2, 3), scale=3),
    ModelSpec(family="vdsr", kernels=(3, 3, 3), input="rgb"),
    ModelSpec(family="vdsr", kernels=(2, 3, 2), scale=3),
    ModelSpec(family="fsrcnn", residual=True),
]
FSRCNN = ModelSpec(family="fsrcnn")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shaken(spec):
    student = make_student(spec)
    for parameter in student.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return student.requires_grad_(False)


def patches(student, count=4, side=16):
    side += 2 * graphs.halo(student.graph())
    return torch.rand(count, student.spec.image_channels, side, side)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_fsrcnns_rewritten_tail_equals_its_transposed_convolution(scale):
    student, features = shaken(ModelSpec(family="fsrcnn", scale=scale)), torch.rand(1, 56, 7, 9)
    tail = student.graph()["tail"]
    rewritten = F.pixel_shuffle(convolve(F.pad(features, [tail.size // 2] * 4), tail), scale)
    torch.testing.assert_close(rewritten, student.tail(features))


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_an_untrained_fsrcnn_interpolates(scale):
    x = F.interpolate(torch.rand(1, 1, 6, 6), scale_factor=3, mode="bilinear")
    bilinear = F.interpolate(x, scale_factor=scale, mode="bilinear")
    nearest = F.interpolate(x, scale_factor=scale)
    output = upscale(make_student(ModelSpec(family="fsrcnn", scale=scale)).graph(), x)
    assert (output - bilinear).abs().mean() < (nearest - bilinear).abs().mean() / 2


def test_fsrcnn_has_the_papers_size():
    assert sum(p.numel() for p in make_student(FSRCNN).parameters() if p.ndim == 4) == 12_464


def test_a_convolutions_activations_are_pytorchs_own():
    weight, bias, slope = torch.randn(5, 3, 2, 2) / 2, torch.randn(5) / 4, torch.randn(5)
    x = torch.rand(2, 3, 6, 7, requires_grad=True)
    plain, op = F.conv2d(x, weight, bias), Conv("input", weight, bias)
    cases = [(op._replace(slope=slope), F.prelu(plain, slope))]
    for zero in (-128, 0, 127):
        expected = torch.fake_quantize_per_tensor_affine(plain, ACTIVATION_SCALE, zero, -128, 127)
        cases.append((op._replace(quant=Quant(slope, zero)), expected))
    for each, expected in cases:
        torch.testing.assert_close(convolve(x, each), expected)


def test_depth_to_space_is_in_dcr_order():
    x = torch.rand(2, 12, 3, 5)
    spread = graphs.depth_to_space(x, 2)
    for row in range(2):
        for column in range(2):
            first = 3 * (2 * row + column)
            assert torch.equal(spread[..., row::2, column::2], x[:, first : first + 3])


@pytest.mark.parametrize("spec", [*RESIDUAL, FSRCNN], ids=str)
def test_an_aligned_tile_with_its_halo_equals_that_part_of_the_whole(spec):
    graph = shaken(spec).graph()
    halo, step, scale = graphs.halo(graph), graphs.alignment(graph), graphs.scale(graph)
    assert (scale, graphs.channels(graph)) == (spec.scale, spec.image_channels)
    x = torch.rand(1, spec.image_channels, 5 * step + 2 * halo, 4 * step + 2 * halo)
    whole, tile = (run(graph, part)["output"] for part in (x, x[..., step:, : -2 * step]))
    assert whole.shape[2:] == (5 * step * scale, 4 * step * scale)
    torch.testing.assert_close(
        tile, whole[..., step * scale :, : 2 * step * scale], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("kind", ["rgb", "luma"])
@pytest.mark.parametrize("spec", RESIDUAL, ids=str)
def test_flat_areas_pass_whatever_the_weights(spec, kind):
    student = shaken(spec)
    levels = torch.stack([torch.randperm(256) for _ in range(3 if kind == "rgb" else 1)], 1)
    levels = levels[..., None, None].float()
    for each in (student, Int8Student(student, [patches(student)])):
        output = upscale(graph_for(each, kind), levels.expand(-1, -1, 2, 3) / 255)
        assert (output * 255 - levels).abs().max() < 0.01


@pytest.mark.parametrize("spec", RESIDUAL, ids=str)
def test_the_luma_graph_is_the_rgb_one_on_grey(spec):
    student, grey = shaken(spec), torch.rand(2, 1, 9, 7)
    rgb = upscale(graph_for(student, "rgb"), grey.expand(-1, 3, -1, -1))
    luma = upscale(graph_for(student, "luma"), grey)
    torch.testing.assert_close(rgb.movedim(1, 3) @ LUMA, luma[:, 0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("spec", RESIDUAL, ids=str)
def test_calibration_fills_eight_bits_and_changes_no_output(spec):
    student = shaken(spec)
    x = patches(student)
    graph = calibrated(student.graph(), [x[:1], x[1:]])
    values = run(graph, x)
    expected = run(student.graph(), x)["output"]
    torch.testing.assert_close(values["output"], expected, atol=1e-4, rtol=0)
    assert values["head"].max() > 0.45
    assert all(values[name].max() < 1.001 for name, op in convs(graph).items() if op.relu)


@pytest.mark.parametrize("spec", [ModelSpec(), FSRCNN, RESIDUAL[3], RESIDUAL[5]], ids=str)
def test_calibrated_int8_follows_float_and_can_be_trained(spec):
    student = shaken(spec)
    x = patches(student, 8) * 0.1 + 0.4
    int8 = Int8Student(student, [x])
    expected, actual = (run(each.graph(), x)["output"] for each in (student, int8))
    assert (actual - expected.clamp(0, 1)).abs().mean() < 3 / 255
    actual.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in int8.weights)
    for op in convs(int8.graph()).values():
        scale = op.quant.weight_scale.view(-1, 1, 1, 1)
        torch.testing.assert_close(integers(op)[0] * scale, op.weight)


def test_a_linear_prelu_channel_gets_both_of_its_int8_channels():
    student, x = make_student(FSRCNN).requires_grad_(False), torch.rand(8, 1, 30, 30)
    int8 = Int8Student(student, [x])
    features = run(int8.graph(), x)["head"]
    assert features[:, 0].max() > 0.99 and features[:, 56].max() > 0.99
    unrounded, exact = (run(g, x)["output"] for g in (int8.unrounded_graph(), student.graph()))
    assert (unrounded - exact).abs().max() < ACTIVATION_SCALE / 4


def test_rounding_keeps_each_kernels_sum():
    kernels = torch.randn(500, 3, 3, dtype=torch.float64) * 40
    rounded = whole_kernels(kernels)
    assert torch.equal(rounded.sum((1, 2)), kernels.sum((1, 2)).round())
    assert torch.equal(rounded, rounded.round()) and (rounded - kernels).abs().max() < 1
