"""Run this package's own code under qemu-aarch64, counting instructions."""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pisr.benchmarks
import pisr.runtime
import pisr.training
from pisr.benchmarks.arm.sysroot import run_step, sysroot, view_of
from pisr.runtime.errors import PisrError

_INSTALL = (
    "ARM emulation needs Debian with apt-get, dpkg, a C compiler (apt install gcc) and a "
    "qemu-aarch64 that loads plugins: qemu-user on Debian 12, or conda-forge's qemu-execve-aarch64 "
    "on later releases. On a real ARM machine, use --device cpu"
)


class Emulator:
    """`folder` is for its working files."""

    def __init__(self, folder: Path) -> None:
        tools = ("qemu-aarch64", "apt-get", "dpkg", "cc")
        if missing := [tool for tool in tools if sys.platform != "linux" or not shutil.which(tool)]:
            raise PisrError(
                f"{', '.join(missing)} not found on this {platform.system()}. {_INSTALL}"
            )
        self._qemu = str(shutil.which("qemu-aarch64"))
        if "-plugin" not in self._ask("--help"):
            raise PisrError(f"{self._qemu} cannot load plugins. {_INSTALL}")
        self.version = re.findall(r"version ([\d.]+)", self._ask("--version"))[0]
        self._cpus = self._ask("-cpu", "help")
        self._folder, self._plugin, self._root = folder, folder / "counter.so", sysroot()
        api = 1 if int(self.version.split(".")[0]) < 9 else 2
        source = Path(__file__).with_name("counter.c")
        compile_it = ["cc", "-O2", "-shared", "-fPIC", f"-DPLUGIN_VERSION={api}"]
        run_step([*compile_it, source, "-o", self._plugin], _INSTALL)
        # Only our packages: the rest of this machine's site-packages is for the wrong processor.
        (folder / "code/pisr").mkdir(parents=True)
        for package in (pisr.runtime, pisr.training, pisr.benchmarks):
            place = Path(package.__path__[0])
            (folder / "code/pisr" / place.name).symlink_to(place)

    def _ask(self, *arguments: str) -> str:
        return subprocess.run(
            [self._qemu, *arguments], capture_output=True, text=True, check=False
        ).stdout

    def run(self, core: str, *arguments: str | Path) -> list[int]:
        """Run the guest script. Returns the instructions between each pair of its marks."""
        view = view_of(self._root, core, self._folder)
        # Older QEMUs lack the A55, whose instruction set is the A76's.
        cpu = core if core in self._cpus else "cortex-a76"
        environment = {
            "PYTHONPATH": f"{self._root / 'wheels'}:{self._folder / 'code'}",
            "PYTHONPYCACHEPREFIX": str(self._root / "bytecode"),
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "LANG": "C.UTF-8",
        }
        command: list[str | Path] = [self._qemu, "-L", view, "-cpu", cpu, "-plugin", self._plugin]
        command += [self._root / "usr/bin/python3", "-s", "-P", "-m", "pisr.benchmarks.arm.guest"]
        done = subprocess.run(
            [*command, *arguments],
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            last = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
            raise PisrError(
                f"the emulated {core} failed ({last}); delete {self._root} to set it up afresh"
            )
        marks = [
            int(mark) for mark in re.findall(r"^instructions (\d+)$", done.stderr, re.MULTILINE)
        ]
        return [end - start for start, end in zip(marks[::2], marks[1::2], strict=True)]
