"""The C and Java libraries, each behind a driver with one protocol."""

import pytest
from embedding.drivers import Driver, build_c, java_driver

from pisr.benchmarks.arm.sysroot import sysroot, view_of

SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
C, JAVA = pytest.param("c", marks=pytest.mark.c), pytest.param("java", marks=pytest.mark.android)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of the C library, built with sanitizers."""
    return build_c(tmp_path_factory.mktemp("native"), flags=SANITIZE).parent


@pytest.fixture(scope="session")
def c(installed):
    with Driver(installed, installed / "driver") as driver:
        yield driver


@pytest.fixture(scope="session")
def aarch64(tmp_path_factory):
    root, folder = sysroot(), tmp_path_factory.mktemp("aarch64")
    litert = root / "wheels/ai_edge_litert/libLiteRt.so"
    program = build_c(folder, "aarch64-linux-gnu-gcc", litert=litert)
    qemu = "qemu-aarch64", "-cpu", "cortex-a76", "-L", view_of(root, "cortex-a76", folder)
    with Driver(folder, *qemu, program) as driver:
        yield driver


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    with java_driver(tmp_path_factory.mktemp("jvm")) as driver:
        yield driver


@pytest.fixture(params=[C, JAVA])
def library(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def u_shaped(exported, untrained):
    """u_shaped(kind) is a file of a colour network with three levels, so an alignment of 4."""
    sizes = {"widths": (16, 16, 16), "depths": (2, 2, 4, 2, 3)}
    return lambda kind: exported(untrained(family="unet", input="rgb", **sizes), kind=kind)
