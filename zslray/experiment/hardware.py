"""The hardware at hand, and the memory in use."""

import os
import platform

import joblib
import psutil
import torch


def usable_cpus() -> int:
    """Within the process's affinity, its container's quota, and Slurm's allocation."""
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    found = int(joblib.cpu_count())
    return max(1, min(found, int(allotted))) if allotted.isdecimal() else found


def missing_cuda(node: str) -> str | None:
    """The warning for a worker that was given a GPU, if it can't use one."""
    if torch.cuda.is_available():
        return None
    return (
        f"The node {node} was given a GPU, but its PyTorch {torch.__version__} finds no CUDA, "
        "so it works on the CPU. Install a CUDA build and a driver there, or use --gpus 0."
    )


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
