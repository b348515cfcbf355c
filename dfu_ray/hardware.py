"""Which device to compute on, whether it works, and in what precision."""

import shutil
import warnings
from collections.abc import Callable
from functools import cache

import torch

from dfu_ray.jobs import DeviceReport

_BUILDS = "Install a build of torch that suits it; docs/cluster.md lists them."


def _run_a_kernel() -> None:
    ones = torch.ones(8, 8, device="cuda")
    if (ones @ ones).sum().item() != 8**3:
        raise RuntimeError("a test sum came out wrong")


def _remedy(error: str) -> str:
    if "driver" in error and any(words in error for words in ("too old", "insufficient", "unsupported display")):
        return f"Its NVIDIA driver is too old for CUDA {torch.version.cuda}. Update the driver. Or: {_BUILDS}"
    if any(words in error for words in ("no kernel image", "ARCH_MISMATCH", "not compatible")):
        return f"torch {torch.__version__} has no code for this card, and a newer driver will not help. {_BUILDS}"
    if "out of memory" in error or "busy or unavailable" in error:
        return "Another program holds it. See `nvidia-smi`."
    return "Check it with `nvidia-smi`, and restart the machine if that fails too."


def gpu_fault() -> str:
    """Why a kernel does not run on the GPU, and what to do about it. Empty if it does.

    GPUs are counted through NVML, which also counts those that CUDA cannot use.
    """
    if not torch.version.cuda and not torch.cuda.is_available():
        return f"torch {torch.__version__} is built without CUDA. {_BUILDS}"
    try:
        with warnings.catch_warnings(action="ignore"):
            _run_a_kernel()
    except (RuntimeError, AssertionError) as error:
        return f"{str(error).strip().splitlines()[0][:200].rstrip('.')}. {_remedy(str(error))}"
    return ""


@cache
def _gpu_works() -> bool:
    return not gpu_fault()


def pick_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", the GPU if this process has one that works."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _gpu_works() else "cpu"
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 matrices in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def precision(name: str = "auto") -> str:
    """This process's device, and the number format of its matrix products. Both sway a result's last digits."""
    device = pick_device(name)
    return f"{device.type}, {'bfloat16' if has_bfloat16(device) else 'float32'}"


def report(expects_gpu: bool) -> DeviceReport:
    fault = gpu_fault() if expects_gpu else ""
    if expects_gpu and not fault:
        return DeviceReport(torch.cuda.get_device_name(), precision("cuda"), sees_gpu=True)
    return DeviceReport("CPU cores", precision("cpu"), fault, expects_gpu and torch.cuda.device_count() > 0)


def should_have_gpu() -> bool:
    """Whether torch counts a GPU, or could not although NVIDIA's driver is installed."""
    return torch.cuda.device_count() > 0 or (not torch.version.cuda and bool(shutil.which("nvidia-smi")))


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context in which matrix products run in bfloat16, where that is faster."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


def within_memory[T](work: Callable[[torch.device], T], device: torch.device) -> T:
    """`work` on the device; or on the CPU, if the GPU's memory runs out."""
    try:
        return work(device)
    except torch.OutOfMemoryError:
        if device.type == "cpu":
            raise
    torch.cuda.empty_cache()  # Only here has the traceback let go of the tensors.
    return work(torch.device("cpu"))
