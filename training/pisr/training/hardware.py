"""Where training runs: the device, its fast number format, and the processes of `torchrun`."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as distributed

from pisr.runtime.errors import PisrError

T = TypeVar("T")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def fast_dtype(self) -> torch.dtype:
        """bfloat16 where the processor has it natively."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32

    def from_first(self, value: T) -> T:
        """The first process's `value`, in every process."""
        box = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(box)
        return box[0]


def _keep_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the kernel, which costs a sixth of it."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD
        mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD


@contextmanager
def open_hardware(kind: str = "auto") -> Iterator[Hardware]:
    _keep_freed_memory()
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if kind == "auto":
        kind = next(name for name, found in present.items() if found)
    if not present[kind]:
        raise PisrError(f"PyTorch finds no {kind} device here; use --device cpu")
    device = torch.device(kind)
    if kind == "cuda":
        device = torch.device(kind, int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True  # resuming must give the same weights
        torch.backends.cudnn.allow_tf32 = False  # ten bits cannot simulate int8 exactly
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Hardware(device)
        return
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo")
    try:
        yield Hardware(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
