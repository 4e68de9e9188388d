"""The number format of a method's matrix products."""

from typing import Literal

import torch

from zslray.hardware import has_bfloat16
from zslray.methods.workers import Workers

Precision = Literal["auto", "float32", "bfloat16"]


def product_dtype(
    precision: Precision, device: torch.device, workers: Workers | None = None
) -> torch.dtype:
    """`auto` is bfloat16 where the hardware has instructions for it: emulation is slower.

    `workers` exchange gradients in this format, so all of them must have it, and all must ask.
    """
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    lacking = torch.tensor([float(not has_bfloat16(device))], device=device)
    (workers or Workers()).average(lacking)
    return torch.float32 if lacking.item() else torch.bfloat16
