import math
from functools import reduce

import pytest
import torch
import torch.nn.functional as F
from torch import distributions

from pisr.export.network import integers
from pisr.networks.int8 import Int8Student, whole_kernels
from pisr.networks.students import LEVEL, Fsrcnn, Layer, Plain, make_student
from pisr.runtime import PisrError
from pisr.training.objective import Objective
from pisr.training.recipe import Network, make_recipe, read_settings, recipe_names
from pisr.training.settling import settle
from pisr.training.soap import Soap
from pisr.training.teachers import Estimator, paper_encoder
from pisr.training.warm_start import warm_start


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shaken(student):
    for parameter in student.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return student.requires_grad_(False)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_fsrcnns_rewritten_tail_equals_its_transposed_convolution(scale):
    student, features = shaken(Fsrcnn(scale)), torch.rand(1, 56, 7, 9)
    tail = student.layers()[-1]
    rewritten = F.pixel_shuffle(tail(F.pad(features, [tail.size // 2] * 4)), scale)
    torch.testing.assert_close(rewritten, student.tail(features))


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_an_untrained_fsrcnn_interpolates(scale):
    x = F.interpolate(torch.rand(1, 1, 6, 6), scale_factor=3, mode="bilinear")
    bilinear = F.interpolate(x, scale_factor=scale, mode="bilinear")
    nearest = F.interpolate(x, scale_factor=scale)
    assert (Fsrcnn(scale).upscale(x) - bilinear).abs().mean() < (
        nearest - bilinear
    ).abs().mean() / 2


def test_a_layers_activations_are_pytorchs_own():
    weight, bias, slope = torch.randn(5, 3, 2, 2) / 2, torch.randn(5) / 4, torch.randn(5)
    x = torch.rand(2, 3, 6, 7, requires_grad=True)
    plain = F.conv2d(x, weight, bias)
    cases = [(Layer(weight, bias, slope=slope), F.prelu(plain, slope))]
    for zero in (-128, 0, 127):
        expected = torch.fake_quantize_per_tensor_affine(plain, LEVEL, zero, -128, 127)
        cases.append((Layer(weight, bias, weight_step=slope, zero_point=zero), expected))
    for layer, expected in cases:
        torch.testing.assert_close(layer(x), expected)


def test_the_papers_networks_have_the_papers_sizes():
    assert sum(p.numel() for p in Fsrcnn(2).parameters() if p.ndim == 4) == 12_464
    assert paper_encoder(3)(torch.rand(1, 1, 12, 18)).shape == (1, 1, 4, 6)


@pytest.mark.parametrize("kernels", [(2, 2), (3, 1, 3), (3, 2, 2, 2, 2)])
def test_flat_areas_pass_whatever_the_weights(kernels):
    student = shaken(Plain(Network(kernels=kernels), 3))
    int8 = Int8Student(student)
    int8.calibrate([torch.rand(4, 1, 20, 20)])
    flat = torch.arange(256.0).view(-1, 1, 1, 1).expand(-1, 1, 2, 3)
    for each in (student, int8):
        assert (each.upscale(flat / 255) * 255 - flat[..., :1, :1]).abs().max() < 0.01


@pytest.mark.parametrize("family", ["plain", "fsrcnn"])
def test_calibrated_int8_follows_float_and_can_be_trained(family):
    student, x = (
        shaken(make_student(Network(family=family), 2)),
        torch.rand(8, 1, 30, 30) * 0.1 + 0.4,
    )
    int8 = Int8Student(student)
    int8.calibrate([x])
    expected, actual = student(x)[0].clamp(0, 1), int8(x)[0]
    assert (actual - expected).abs().mean() < 3 / 255
    actual.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in int8.weights)


def test_a_linear_prelu_channel_gets_both_of_its_int8_channels():
    student, x = Fsrcnn(2).requires_grad_(False), torch.rand(8, 1, 30, 30)
    int8 = Int8Student(student)
    int8.calibrate([x])
    features = int8.layers()[0](x)
    assert features[:, 0].max() > 0.99 and features[:, 56].max() > 0.99
    unrounded = reduce(
        lambda y, conv: F.conv2d(y.relu(), *conv), zip(int8.weights, int8.biases, strict=True), x
    )
    assert (F.pixel_shuffle(unrounded, 2) - student(x)[0]).abs().max() < LEVEL / 4


def test_settling_mends_a_gain_and_keeps_the_integers():
    student, x = Fsrcnn(2).requires_grad_(False), torch.rand(4, 1, 24, 24)
    int8 = Int8Student(student)
    int8.calibrate([x])

    def loss_at(step):
        return F.l1_loss(int8(x)[0], student(x)[0])

    sound = loss_at(0)
    int8.weights[3].data *= 1.03
    spoilt, whole = loss_at(0), [integers(layer)[0] for layer in int8.layers()]
    settle(int8, loss_at, 60)
    assert loss_at(0) < 1.1 * sound < 0.8 * spoilt
    torch.testing.assert_close([integers(layer)[0] for layer in int8.layers()], whole)


def test_rounding_keeps_each_kernels_sum():
    kernels = torch.randn(500, 3, 3, dtype=torch.float64) * 40
    rounded = whole_kernels(kernels)
    assert torch.equal(rounded.sum((1, 2)), kernels.sum((1, 2)).round())
    assert torch.equal(rounded, rounded.round()) and (rounded - kernels).abs().max() < 1


@pytest.mark.parametrize(
    ("likelihood", "family", "constant"),
    [
        ("laplace", distributions.Laplace, math.log(2)),
        ("gaussian", distributions.Normal, math.log(2 * math.pi) / 2),
    ],
)
def test_distillation_is_a_negative_log_likelihood(likelihood, family, constant):
    estimator, ours, theirs = (
        Estimator(4, likelihood),
        torch.rand(2, 4, 5, 5),
        torch.rand(2, 4, 5, 5),
    )
    belief = family(estimator.location(ours), 0.1 * F.softplus(estimator.spread(ours)) + 1e-8)
    torch.testing.assert_close(estimator(ours, theirs) + constant, -belief.log_prob(theirs).mean())


@pytest.mark.parametrize("name", [name for name in recipe_names() if "/" in name] + ["paper"])
@pytest.mark.parametrize("scale", [2, 3])
def test_each_stage_trains_its_own_networks_and_no_other(name, scale):
    recipe = make_recipe(read_settings(name), {"scale": scale})
    objective = Objective(recipe)
    side = 6 + 2 * objective.margin
    batch = torch.rand(2, 1, side, side), torch.rand(2, 1, side * scale, side * scale)
    for stage in recipe.stages():
        objective.zero_grad()
        objective.enter(stage)
        objective(*batch).backward()
        moved = {key.split(".")[0] for key, p in objective.named_parameters() if p.grad is not None}
        estimates = (
            stage == "student" and recipe.pisr.teacher != "none" and recipe.pisr.likelihood != "l1"
        )
        assert moved == {"student" if stage == "polish" else stage} | (
            {"estimator"} if estimates else set()
        )


@pytest.mark.parametrize("transfer", [True, False])
def test_the_student_starts_from_the_decoder_if_asked(transfer):
    objective = Objective(make_recipe({"pisr": {"transfer": transfer}}))
    objective.transfer_weights()
    assert torch.equal(objective.student.head.weight, objective.decoder.head.weight) == transfer


def test_a_warm_start_keeps_the_picture_at_another_scale():
    source, finer = shaken(Plain(Network(), 2)), Plain(Network(), 4)
    x = F.interpolate(torch.rand(1, 1, 5, 5), scale_factor=4, mode="bicubic") * 0.2
    correction = (source.upscale(x) - F.interpolate(x, scale_factor=2)).abs().mean()
    warm_start(finer, source, "source")
    assert (F.avg_pool2d(finer.upscale(x), 2) - source.upscale(x)).abs().mean() < 0.3 * correction
    with pytest.raises(PisrError, match="does not fit"):
        warm_start(Plain(Network(channels=8), 2), source, "source")


def test_soap_solves_an_ill_conditioned_problem_faster_than_adam():
    inputs = (
        torch.randn(200, 12) * torch.logspace(0, -2.5, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q
    )
    truth, errors = torch.randn(4, 12), []
    for make in (lambda weights: Soap(weights, 0), torch.optim.Adam):
        weight = torch.zeros(4, 12, requires_grad=True)
        optimizer = make([weight])
        for step in range(300):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 300)
            optimizer.zero_grad()
            (inputs @ (weight - truth).T).square().mean().backward()
            optimizer.step()
        errors.append((weight - truth).norm())
    assert errors[0] < errors[1] / 5
