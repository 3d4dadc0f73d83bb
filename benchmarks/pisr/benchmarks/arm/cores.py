"""The cores that can be emulated."""

from typing import NamedTuple

_ARMV8 = "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid"
_ARMV8_2 = f"{_ARMV8} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


class Core(NamedTuple):
    part: str
    features: str

    def cpuinfo(self) -> str:
        """What the guest reads in /proc/cpuinfo, by which XNNPACK picks its kernels."""
        return (
            f"processor\t: 0\nBogoMIPS\t: 100.00\nFeatures\t: {self.features}\n"
            "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x1\n"
            f"CPU part\t: {self.part}\nCPU revision\t: 0\n\n"
        )


CORES = {
    "cortex-a53": Core("0xd03", _ARMV8),
    "cortex-a55": Core("0xd05", _ARMV8_2),
    "cortex-a76": Core("0xd0b", _ARMV8_2),
}


def core_name(text: str) -> str:
    """`A53` and `cortex-a53` are one core."""
    return "cortex-" + text.lower().removeprefix("cortex-")
