"""The hardware at hand, and the memory in use."""

import logging
import os
import platform
import re
import subprocess
import warnings
from functools import cache

import joblib
import psutil
import torch

from zslray.errors import InputError

log = logging.getLogger(__name__)


def usable_cpus() -> int:
    """Within the process's affinity, its container's quota, and Slurm's allocation."""
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    found = int(joblib.cpu_count())
    return max(1, min(found, int(allotted))) if allotted.isdecimal() else found


def usable_gpus() -> int:
    return torch.cuda.device_count() if best_device().type == "cuda" else 0


def has_cuda() -> bool:
    # With an old driver PyTorch warns at length. `unusable_gpu` says it in a line.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.is_available() and _has_kernels()


def _has_kernels() -> bool:
    """A GPU runs the binaries of its own generation, and compiles the PTX of any before it."""
    if not torch.version.cuda:
        return True  # AMD's GPUs are numbered otherwise.
    major, minor = torch.cuda.get_device_capability()
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return any(
        (int(first), int(second)) <= (major, minor) and (form == "compute" or int(first) == major)
        for form, first, second in built
    )


def best_device() -> torch.device:
    """A GPU if PyTorch can use one. If there is one that it can't use, this says so, once."""
    if has_cuda():
        return torch.device("cuda", torch.cuda.current_device())
    _warn_once(unusable_gpu())
    return torch.device("cpu")


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def require_cuda(remedy: str) -> None:
    if not has_cuda():
        cause = unusable_gpu() or "PyTorch finds no GPU on this machine."
        raise InputError(f"{cause} {remedy}")


def missing_cuda(node: str) -> str | None:
    """The warning for a worker that was given a GPU, if it can't use one."""
    if has_cuda():
        return None
    remedy = unusable_gpu() or "Install a CUDA build and a driver there, or use --gpus 0."
    return (
        f"The node {node} was given a GPU, but its PyTorch {torch.__version__} finds no CUDA, "
        f"so it works on the CPU. {remedy}"
    )


@cache
def unusable_gpu() -> str | None:
    """Why the GPU that NVIDIA's driver sees goes unused, where `has_cuda` is false."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    name, _, driver = found.stdout.partition("\n")[0].rpartition(", ")
    if not name:
        return None
    cause = "is built for the CPU alone. Install a CUDA build"
    if torch.cuda.is_initialized():
        cause = (
            f"has no kernels for it, only {', '.join(torch.cuda.get_arch_list())}. "
            "Install a build that has: for a V100 or a P100, one for CUDA 12.6"
        )
    elif torch.version.cuda:
        cause = (
            f"is built for CUDA {torch.version.cuda}, which does not start with the driver "
            f"{driver}. Update the driver, or install a build for an older CUDA"
        )
    return f"This machine's {name} goes unused: PyTorch {torch.__version__} {cause}."


@cache
def _warn_once(line: str | None) -> None:
    if line:
        log.warning("%s", line)


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    threads = torch.get_num_threads()
    return f"{name}, {threads} thread{'' if threads == 1 else 's'}"


def memory_gb(device: torch.device) -> float:
    """The most that tensors took on a GPU since the last call, or else private memory now.

    Memory-mapped data sets don't count: the system shares them, and frees them when it must.
    """
    if device.type == "cuda":
        peak = torch.cuda.max_memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        return peak / 1e9
    memory = psutil.Process().memory_info()
    return float(memory.rss - getattr(memory, "shared", 0)) / 1e9
