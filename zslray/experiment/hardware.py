"""The hardware behind a measured time, and the memory in use."""

import platform

import psutil
import torch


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
