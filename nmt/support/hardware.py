"""Devices, precision and threads."""

import os
import re
import sys
import warnings
from functools import cache

import torch

from nmt.support.allocator import keep_freed_memory
from nmt.support.console import counted, note, warn
from nmt.support.cores import FreeCores
from nmt.support.errors import NmtError, UsageError

TORCH_BUILDS = "see pytorch.org/get-started/locally"
OLDEST_CUDA = 12  # That the versions of torch which nmt takes are built for.
_ALL_THREADS = torch.get_num_threads()
_free_cores: FreeCores | None = None


def find_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name):
        raise UsageError(f"--device takes auto, cpu, cuda, cuda:N or mps, not {name}")
    if name == "auto":
        name = _best_device()
    if name == "mps" and not torch.backends.mps.is_available():
        raise NmtError("device mps is not available on this machine. Use --device cpu.")
    if not name.startswith("cuda"):
        return torch.device(name)
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if cause := _cuda_failure() or _missing_gpu(index):
        raise NmtError(f"device {name} is not available: {cause}. Or use --device cpu.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@cache  # A command may ask several times, and warns once.
def _best_device() -> str:
    if cause := _cuda_failure():
        warn(f"using the CPU, because {cause}.")
        return "cpu"
    return "cuda" if torch.cuda.is_available() else "cpu"


def _cuda_failure() -> str:
    """Returns why CUDA cannot start on a machine that has a driver, with the remedy, or "" if nothing is wrong."""
    if not torch.backends.cuda.is_built():
        return ""
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.is_available()  # Warns once a process, of what `init` raises every time.
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if too_old := re.search(r"too old \(found version (\d+)", str(error)):
            return _old_driver(int(too_old[1]))
        if not re.search(r"no NVIDIA driver|No \w+ GPUs", str(error)):
            return f"CUDA cannot start ({str(error).strip().splitlines()[0].rstrip('.')}). Check the driver"
    return ""


def _old_driver(version: int) -> str:
    """Returns the message for an old driver. `version` is the newest CUDA that it runs: 12080 for 12.8."""
    major, minor = version // 1000, version % 1000 // 10
    needed = torch.version.cuda
    cause = f"the NVIDIA driver runs CUDA up to {major}.{minor}, and this torch is built for CUDA {needed}"
    other_torch = f", or a torch built for CUDA {major} ({TORCH_BUILDS})" if major >= OLDEST_CUDA else ""
    return f"{cause}. Install a driver for CUDA {needed}{other_torch}"


def _missing_gpu(index: int) -> str:
    count = torch.cuda.device_count()
    if index < count:
        return ""
    if count:
        return f"this machine has {counted(count, 'GPU')}. Choose one from cuda:0 on"
    if torch.backends.cuda.is_built():
        return "no GPU is visible. Check the NVIDIA driver and CUDA_VISIBLE_DEVICES"
    return f"this torch is built without CUDA. Install one with it ({TORCH_BUILDS})"


def has_bf16(device: torch.device) -> bool:
    """Tells whether the device has bf16 in hardware. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def find_precision(name: str, device: torch.device) -> torch.dtype:
    if name == "bf16" and device.type == "cuda" and not has_bf16(device):
        note("This GPU has no bf16: using fp16 with loss scaling.")
        name = "fp16"
    if name == "auto":
        name = "bf16" if has_bf16(device) else "fp16" if device.type == "cuda" else "float32"
    return {"float32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[name]


def peak_memory_gb(device: torch.device) -> float | None:
    """Returns this process's peak memory, or on a GPU the most that torch has reserved. Windows gives None."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device) / 1e9
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def use_threads(threads: int | None) -> None:
    """Sets torch's number of threads. With None, `adapt_threads` keeps it at the number of free cores."""
    global _free_cores
    keep_freed_memory()
    _free_cores = None if threads else _free_cores or FreeCores(_ALL_THREADS)
    torch.set_num_threads(threads or _ALL_THREADS)
    adapt_threads()


def adapt_threads() -> None:
    """Sets the threads to the cores that are free now. One thread without a core would stall all the others."""
    if _free_cores and _free_cores.count() != torch.get_num_threads():
        torch.set_num_threads(_free_cores.last)
