"""Where training runs: the device, its fast number format, and the processes of `torchrun`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cpuinfo
import torch
import torch.distributed as distributed

from pisr.runtime.errors import PisrError

T = TypeVar("T")
_MAX_DEFAULT_WORKERS = 8


@cache
def _cpu_has_bfloat16() -> bool:
    return bool({"avx512_bf16", "amx_bf16"} & set(cpuinfo.get_cpu_info().get("flags", ())))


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
            native = self.device.type == "cpu" and _cpu_has_bfloat16()
        return torch.bfloat16 if native else torch.float32

    @property
    def default_workers(self) -> int:
        """A GPU would wait for batches that are made inline; a CPU has no core to spare."""
        spare = (os.cpu_count() or 1) // self.processes - 1
        return 0 if self.device.type == "cpu" else max(0, min(spare, _MAX_DEFAULT_WORKERS))

    def from_first(self, value: T) -> T:
        """The first process's `value`, in every process."""
        box = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def average(self, tensors: Sequence[torch.Tensor]) -> None:
        """Replace each tensor with its mean over the processes."""
        if self.processes > 1:
            total = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(total)
            parts = (total / self.processes).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))


def _device(kind: str, processes: int) -> torch.device:
    # PyTorch cannot share MPS tensors between processes.
    mps = torch.mps.is_available() and processes == 1
    local_processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    present = {"cuda": torch.cuda.device_count() >= local_processes, "mps": mps, "cpu": True}
    if kind == "auto":
        kind = next(name for name, found in present.items() if found)
    if not present.get(kind):
        shared = f" for each of {local_processes} processes" * (processes > 1)
        raise PisrError(f"PyTorch finds no {kind} device here{shared}; use --device cpu")
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if kind == "cuda" else kind)


@contextmanager
def open_hardware(kind: str = "auto", threads: int | None = None) -> Iterator[Hardware]:
    """PyTorch's settings and random state are put back afterwards."""
    processes = int(os.environ.get("WORLD_SIZE", "1"))
    device = _device(kind, processes)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.enable_grad())
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            # Resuming must give the same weights, and TF32's ten bits cannot simulate int8.
            flags = torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False)
            stack.enter_context(flags)
        if processes > 1 and not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(distributed.destroy_process_group)
        yield Hardware(device, distributed.get_rank() if processes > 1 else 0, processes)
