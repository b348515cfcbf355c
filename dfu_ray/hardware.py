"""Which device to compute on, in what precision, and what stays in its memory."""

import ctypes
import platform
from typing import Any

import torch

#: Models that stay loaded from one job to the next, by key.
resident: dict[str, Any] = {}


def pick_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", the GPU if this process has one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


def trim_memory() -> None:
    """Hand freed memory back to the system. glibc would keep the several copies of the weights that loading makes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def free_memory() -> None:
    resident.clear()
    torch.cuda.empty_cache()
    trim_memory()


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 matrices in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context in which matrix products run in bfloat16, where that is faster."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
