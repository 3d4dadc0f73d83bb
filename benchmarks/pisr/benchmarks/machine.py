"""The machine and the versions that a result came from."""

import os
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import cpuinfo


@cache  # py-cpuinfo takes a second
def _processor() -> str:
    info = cpuinfo.get_cpu_info()
    details = [platform.machine(), f"{os.cpu_count()} cores"]
    if info.get("arch") == "X86_64":  # where int8 is several times as fast with VNNI
        has_vnni = any("vnni" in flag for flag in info.get("flags", ()))
        details.append("VNNI" if has_vnni else "no VNNI")
    return f"{info.get('brand_raw', platform.machine())} ({', '.join(details)})"


def describe_machine() -> dict[str, str]:
    facts = {
        "processor": _processor(),
        "system": platform.system(),
        "python": platform.python_version(),
    }
    for package in ("pisr", "ai-edge-litert", "onnxruntime", "torch", "opencv-python-headless"):
        with suppress(PackageNotFoundError):
            facts[package] = version(package)
    return facts
