"""Which device to compute on, and in what precision."""

import torch


def pick_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", the GPU if this process has one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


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
