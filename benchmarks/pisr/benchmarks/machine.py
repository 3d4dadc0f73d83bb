"""The machine and the versions that a result came from."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def describe_machine() -> dict[str, str]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"(?:model name|Model)\s*: (.+)", Path("/proc/cpuinfo").read_text())[
            0
        ]
    facts = {
        "processor": f"{processor} ({platform.machine()}, {os.cpu_count()} cores)",
        "system": platform.system(),
        "python": platform.python_version(),
    }
    for package in ("pisr", "ai-edge-litert", "onnxruntime", "torch", "opencv-python-headless"):
        with suppress(PackageNotFoundError):
            facts[package] = version(package)
    return facts
