"""Run this package's own code under qemu-aarch64, counting instructions."""

import json
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pisr.benchmarks
import pisr.data
import pisr.export
import pisr.runtime
from pisr.benchmarks.arm.sysroot import run_step, sysroot, view_of
from pisr.runtime.errors import PisrError

_PLUGIN = "counter.so"
_INSTALL = (
    "ARM emulation needs Debian with apt-get, dpkg, a C compiler (apt install gcc) and a "
    "qemu-aarch64 that loads plugins: qemu-user on Debian 12, or conda-forge's qemu-execve-aarch64 "
    "on later releases. On a real ARM machine, use --device cpu"
)


class Emulator:
    """`folder` is for its working files. `notify` is told of a download."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        tools = ("qemu-aarch64", "apt-get", "dpkg", "cc")
        if missing := [tool for tool in tools if sys.platform != "linux" or not shutil.which(tool)]:
            raise PisrError(
                f"{', '.join(missing)} not found on this {platform.system()}. {_INSTALL}"
            )
        self._qemu = str(shutil.which("qemu-aarch64"))
        if "-plugin" not in self._ask("--help"):
            raise PisrError(f"{self._qemu} cannot load plugins. {_INSTALL}")
        self.version = self._ask("--version").split()[2]  # qemu-aarch64 version 7.2.0
        self._cpus = self._ask("-cpu", "help")
        self._folder, self._root = folder, sysroot(notify)
        api = 1 if int(self.version.split(".")[0]) < 9 else 2
        source = Path(__file__).with_name("counter.c")
        compile_it = ["cc", "-O2", "-shared", "-fPIC", f"-DPLUGIN_VERSION={api}"]
        run_step([*compile_it, source, "-o", folder / _PLUGIN], _INSTALL)
        # Only our packages: the rest of this machine's site-packages is for the wrong processor.
        (folder / "code/pisr").mkdir(parents=True)
        for package in (pisr.runtime, pisr.data, pisr.export, pisr.benchmarks):
            place = Path(package.__path__[0])
            (folder / "code/pisr" / place.name).symlink_to(place)

    def _ask(self, *arguments: str) -> str:
        return subprocess.run(
            [self._qemu, *arguments], capture_output=True, text=True, check=False
        ).stdout

    @contextmanager
    def running(self, core: str, jobs: list[dict[str, Any]]) -> Iterator[subprocess.Popen[bytes]]:
        """Start the guest script on these jobs. The block waits for it to finish."""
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
        (self._folder / f"{core}.json").write_text(json.dumps(jobs))
        plugin, log = f"./{_PLUGIN},counts={core}.counts", self._folder / f"{core}.log"
        command: list[str | Path] = [self._qemu, "-L", view, "-cpu", cpu, "-plugin", plugin]
        command += [self._root / "usr/bin/python3", "-s", "-P", "-m", "pisr.benchmarks.arm.guest"]
        with (
            log.open("w") as output,
            subprocess.Popen(
                [*command, f"{core}.json"],
                cwd=self._folder,
                env=environment,
                stdout=output,
                stderr=output,
            ) as guest,
        ):
            try:
                yield guest
            finally:
                guest.kill()  # if the block was interrupted
        if guest.returncode:
            lines = log.read_text(errors="replace").strip().splitlines()
            raise PisrError(
                f"the emulated {core} failed ({(lines or [f'status {guest.returncode}'])[-1]}); "
                f"delete {self._root} to set it up afresh"
            )

    def counts(self, core: str) -> list[int]:
        """The instructions between each pair of marks, once the core's guest has finished."""
        marks = list(map(int, (self._folder / f"{core}.counts").read_text().split()))
        return [end - start for start, end in zip(marks[::2], marks[1::2], strict=True)]
