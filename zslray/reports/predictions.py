"""Scores as the table of predictions that users get."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from zslray.data.dataset import Floats
from zslray.errors import InputError


def check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"The number of top classes is 1 or more, not {top}.")


def top_classes(
    scores: Floats, classes: Sequence[str], samples: Sequence[str] | Sequence[int], top: int
) -> pd.DataFrame:
    """`sample`, `rank`, `class` and `probability`, from [samples, classes] logits."""
    check_top(top)
    # Stable, so that ties fall as they do when a run is scored.
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    probabilities = np.take_along_axis(torch.tensor(scores).double().softmax(1).numpy(), best, 1)
    return pd.DataFrame(
        {
            "sample": pd.Index(samples).repeat(best.shape[1]),
            "rank": np.tile(np.arange(1, best.shape[1] + 1), len(best)),
            "class": pd.Index(classes)[best.ravel()],
            "probability": probabilities.ravel(),
        }
    )
