import math

import pytest
import torch
import torch.nn.functional as F
from torch import distributions

from pisr.networks.graph import convs, run, upscale
from pisr.networks.quantization import integers
from pisr.networks.spec import ModelSpec
from pisr.networks.students import make_student
from pisr.runtime import PisrError
from pisr.training.recipe import make_recipe, recipe_names, with_base
from pisr.training.soap import Soap
from pisr.training.stages import Networks, make_stages
from pisr.training.teachers import DistillationLoss, paper_encoder
from pisr.training.warm_start import warm_start


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def stages_of(*layers, dtype=torch.float32):
    recipe = make_recipe(*layers)
    return make_stages(recipe, Networks(recipe), dtype)


def test_the_papers_encoder_has_the_papers_size():
    assert paper_encoder(3, 1)(torch.rand(1, 1, 12, 18)).shape == (1, 1, 4, 6)


def test_fsrcnn_trains_in_float32_whatever_the_processor():
    for family, dtype in (("fsrcnn", torch.float32), ("plain", torch.bfloat16)):
        stages = stages_of({"network": {"family": family}}, dtype=torch.bfloat16)
        assert {stage.dtype for stage in stages} == {dtype}


def test_the_bias_stage_mends_a_gain_and_keeps_the_integers():
    settings = {"network": {"family": "fsrcnn"}, "pisr": {"teacher": "none"}, "loss": "l1"}
    *_, int8, bias = stages_of(settings, {"int8": {"steps": 60}})
    x = torch.rand(4, 1, 24, 24)
    high = F.pad(run(int8.networks.student.graph(), x)["output"].detach(), [16] * 4)
    int8.start(lambda _: [x])

    def whole():
        return [integers(op)[0] for op in convs(int8.int8.graph()).values()]

    sound = int8.loss(x, high)
    int8.int8.weights[3].data *= 1.03
    spoilt, before = int8.loss(x, high), whole()
    bias.start(None)
    (optimizer,) = bias.optimizers()
    for step in range(60):
        bias.loss(x, high).backward(inputs=bias.parameters())
        optimizer.param_groups[0]["lr"] = bias.learning_rate(step)
        optimizer.step()
        optimizer.zero_grad()
    bias.finish()
    assert int8.loss(x, high) < 1.1 * sound < 0.8 * spoilt
    torch.testing.assert_close(whole(), before)


@pytest.mark.parametrize(
    ("likelihood", "family", "constant"),
    [
        ("laplace", distributions.Laplace, math.log(2)),
        ("gaussian", distributions.Normal, math.log(2 * math.pi) / 2),
    ],
)
def test_distillation_is_a_negative_log_likelihood(likelihood, family, constant):
    estimator, ours, theirs = (
        DistillationLoss(4, likelihood),
        torch.rand(2, 4, 5, 5),
        torch.rand(2, 4, 5, 5),
    )
    belief = family(estimator.location(ours), 0.1 * F.softplus(estimator.spread(ours)) + 1e-8)
    torch.testing.assert_close(estimator(ours, theirs) + constant, -belief.log_prob(theirs).mean())


@pytest.mark.parametrize("name", [name for name in recipe_names() if "/" in name] + ["paper"])
@pytest.mark.parametrize(
    ("scale", "network"),
    [(2, {}), (3, {}), (3, {"family": "vdsr", "input": "rgb"}), (2, {"family": "unet"})],
)
def test_each_stage_trains_its_own_networks_and_no_other(name, scale, network):
    settings = {"scale": scale, "network": network, "int8": {"steps": 0}}
    for stage in stages_of(with_base({"base": name}), settings):
        networks, pisr = stage.networks, stage.recipe.pisr
        side, colours = 6 + 2 * networks.halo, stage.recipe.network.image_channels
        networks.zero_grad()
        stage.loss(*(torch.rand(2, colours, n, n) for n in (side, side * scale))).backward()
        moved = {key: p for key, p in networks.named_parameters() if p.grad is not None}
        assert set(moved.values()) <= set(stage.parameters())
        estimates = stage.name == "student" and pisr.teacher != "none" and pisr.likelihood != "l1"
        expected = {"student" if stage.name == "polish" else stage.name}
        assert {key.split(".")[0] for key in moved} == expected | (
            {"estimator"} if estimates else set()
        )


@pytest.mark.parametrize("transfer", [True, False])
def test_the_student_starts_from_the_decoder_if_asked(transfer):
    networks = Networks(make_recipe({"pisr": {"transfer": transfer}}))
    networks.transfer_weights()
    assert (
        torch.equal(networks.student.head.weight, networks.teacher.decoder.head.weight) == transfer
    )


@pytest.fixture
def trained():
    student = make_student(ModelSpec()).requires_grad_(False)
    for parameter in student.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    return student


def test_a_warm_start_keeps_the_image_at_another_scale(trained):
    finer = make_student(ModelSpec(scale=4))
    x = F.interpolate(torch.rand(1, 1, 5, 5), scale_factor=4, mode="bicubic") * 0.2
    expected = upscale(trained.graph(), x)
    correction = (expected - F.interpolate(x, scale_factor=2)).abs().mean()
    warm_start(finer, trained, "source")
    assert (F.avg_pool2d(upscale(finer.graph(), x), 2) - expected).abs().mean() < 0.3 * correction
    for other in (ModelSpec(channels=8), ModelSpec(kernels=(2, 2)), ModelSpec(family="vdsr")):
        with pytest.raises(PisrError, match="does not fit"):
            warm_start(make_student(other), trained, "source")


def test_a_warm_start_keeps_the_image_in_a_wider_colour_student(trained):
    wider, x = make_student(ModelSpec(channels=24, input="rgb")), torch.rand(1, 1, 9, 9)
    warm_start(wider, trained, "source")
    expected = upscale(trained.graph(), x).expand(-1, 3, -1, -1)
    output = upscale(wider.graph(), x.expand(-1, 3, -1, -1))
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=0)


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
