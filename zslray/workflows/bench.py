"""Time the methods' training steps on this machine."""

from typing import cast, get_args

import torch

from zslray.errors import InputError, unknown
from zslray.experiment.bench.timing import BenchResult, run_bench
from zslray.hardware import require_cuda
from zslray.methods.precision import Precision


def bench(*, gpus: int = 0, precision: str = "auto", repeats: int = 5) -> BenchResult:
    """Time each method's step at the papers' sizes, against a plain version and its floor.

    Args:
        gpus: 1 to time on this machine's GPU.
        precision: The format of the real step's products; the plain step is always float32.
        repeats: How many timings each median is taken over.
    """
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    if gpus not in (0, 1):
        raise InputError(f"--gpus is 0 or 1 here, not {gpus}.")
    if gpus:
        require_cuda("Drop --gpus to use the CPU.")
    if repeats < 1:
        raise InputError(f"--repeats is 1 or more, not {repeats}.")
    return run_bench(torch.device("cuda" if gpus else "cpu"), cast(Precision, precision), repeats)
