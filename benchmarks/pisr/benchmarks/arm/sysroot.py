"""Build and cache, without root, an aarch64 Python with the runtime's libraries."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from pisr.benchmarks.arm.cores import CORES
from pisr.runtime.errors import PisrError

_PACKAGES = ("python3", "libstdc++6")
_WHEELS = ("numpy", "opencv-python-headless", "ai-edge-litert", "onnxruntime")
_PLATFORMS = ("manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pisr"


def run_step(command: Sequence[str | Path], way_out: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        last = "\n  ".join((done.stderr or done.stdout).strip().splitlines()[-3:])
        raise PisrError(f"{Path(command[0]).name} failed; {way_out}\n  {last}")


def _pinned_wheels() -> list[str]:
    """The versions that run on this machine, so that the two differ only in processor."""
    pins = []
    for name in _WHEELS:
        try:
            pins.append(f"{name}=={version(name)}")
        except PackageNotFoundError:
            pins.extend([name] * (name != "onnxruntime"))
    return pins


def _unpack_debian(root: Path, work: Path) -> None:
    for folder in ("lists/partial", "cache/archives/partial"):
        (work / folder).mkdir(parents=True)
    (work / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Install-Recommends": "false",
        "Debug::NoLocking": "true",
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work / "cache",
    }
    apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    way_out = "ARM emulation needs the network, and apt sources that serve arm64, as Debian's do"
    run_step([*apt, "update"], way_out)
    run_step([*apt, "install", "--download-only", "--yes", *_PACKAGES], way_out)
    for package in (work / "cache/archives").glob("*.deb"):
        run_step(["dpkg", "-x", package, root], "check the free disk space")
    if not (root / "lib").exists():  # Debian 13 keeps everything under /usr
        (root / "lib").symlink_to("usr/lib")
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def _install_wheels(root: Path, pins: list[str]) -> None:
    python = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    options = [f"--target={root / 'wheels'}", "--only-binary=:all:", f"--python-version={python}"]
    options += [f"--platform={platform}" for platform in _PLATFORMS]
    run_step(
        [sys.executable, "-m", "pip", "install", *options, *pins],
        "ARM emulation needs pip in this environment, and the network",
    )


def sysroot(notify: Callable[[str], None] = lambda message: None) -> Path:
    """The cached root, which takes its name only once it is complete."""
    import fcntl

    pins = _pinned_wheels()
    root = cache_folder() / f"arm-{hashlib.sha256(repr(pins).encode()).hexdigest()[:12]}"
    root.parent.mkdir(parents=True, exist_ok=True)
    with (root.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if root.exists():
            return root
        notify(
            f"setting up {root} (about 400 MB); downloading, for arm64: {', '.join(_PACKAGES)} "
            f"with apt, and {', '.join(pins)} with pip"
        )
        work = root.with_name("partial")
        shutil.rmtree(work, ignore_errors=True)  # left by a set-up that was killed
        try:
            _unpack_debian(work / "root", work)
            _install_wheels(work / "root", pins)
            (work / "root").rename(root)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    return root


def view_of(root: Path, core: str, folder: Path) -> Path:
    """A copy of `root` by links, made in `folder`, that has this core's own /proc/cpuinfo."""
    view = folder / core
    (view / "proc").mkdir(parents=True)
    (view / "proc/cpuinfo").write_text(CORES[core].cpuinfo())
    for part in root.iterdir():
        (view / part.name).symlink_to(part)
    return view
