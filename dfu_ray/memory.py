"""What stays in a process's memory from one job to the next, and what goes back to the system."""

import ctypes
import platform
import sys
from typing import Any

#: Models that stay loaded, by key.
resident: dict[Any, Any] = {}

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
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    trim_memory()
