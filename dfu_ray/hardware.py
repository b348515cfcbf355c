"""Which device to compute on, in what precision, and what stays in its memory."""

import ctypes
import platform
from typing import Any

import torch

#: Models that stay loaded from one job to the next, by key.
resident: dict[Any, Any] = {}


def pick_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", the GPU if this process has one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_memory() -> None:
    """Keep freed memory for the next tensor. glibc would unmap it, and every step would fault the pages in again."""
    if _GLIBC:
        _GLIBC.mallopt(-1, 2**27)  # M_TRIM_THRESHOLD
        _GLIBC.mallopt(-2, 2**26)  # M_TOP_PAD
        _GLIBC.mallopt(-3, 2**25)  # M_MMAP_THRESHOLD


def trim_memory() -> None:
    """Hand freed memory back to the system, such as the copies of the weights that loading makes."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def free_memory() -> None:
    resident.clear()
    torch.cuda.empty_cache()
    trim_memory()


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 matrices in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision() -> str:
    """This process's device, and the number format of its matrix products. Both sway a result's last digits."""
    device = pick_device()
    return f"{device.type}, {'bfloat16' if has_bfloat16(device) else 'float32'}"


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context in which matrix products run in bfloat16, where that is faster."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
