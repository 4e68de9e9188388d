"""Estimates of the class shares among unlabelled samples, as plain functions of arrays.

Each takes NumPy arrays or tensors, for n samples and c classes, and returns a tensor of c shares.
"""

import numpy as np
import scipy
import torch
from numpy.typing import ArrayLike
from torch import Tensor

__all__ = ["bbse", "counts", "cpe", "mlls"]

Array = ArrayLike | Tensor


def counts(scores: Array) -> Tensor:
    """The shares of a classifier's predictions, from its [n, c] scores."""
    table = torch.as_tensor(scores)
    return torch.bincount(table.argmax(1), minlength=table.shape[1]) / len(table)


def cpe(features: Array, scores: Array, class_means: Array, *, steps: int = 30) -> Tensor:
    """Cluster prior estimation: the shares of k-means clusters started from the predictions.

    `features` is [n, d] and `scores` [n, c]. A class that is never predicted starts from its row
    of `class_means`, [c, d]. An empty cluster stays in place, so that it remains its class's.
    """
    points = torch.as_tensor(features).float()
    centres = torch.as_tensor(class_means).float()
    nearest = torch.as_tensor(scores).argmax(1)
    for _ in range(steps):
        sizes = torch.bincount(nearest, minlength=len(centres))[:, None]
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        centres = torch.where(sizes > 0, sums / sizes.clamp(min=1), centres)
        before, nearest = nearest, (2 * points @ centres.T - centres.square().sum(1)).argmax(1)
        if torch.equal(before, nearest):
            break
    return torch.bincount(nearest, minlength=len(centres)) / len(points)


def bbse(confusion: Array, predicted: Array) -> Tensor:
    """Black-box shift estimation (Lipton et al., 2018), solved on the simplex.

    `confusion[i, j]` is the chance that class j is predicted as i, and `predicted` holds the
    predictions' shares. Classes that the classifier can't tell apart share alike.
    """
    target = torch.as_tensor(predicted)
    matrix, size = torch.as_tensor(confusion).cpu().numpy(), len(target)
    # A heavy row holds the sum at 1; a light ridge picks the most even of equal solutions.
    system = np.vstack([matrix, np.full(size, 1e3), 1e-4 * np.eye(size)])
    wanted = np.concatenate([target.cpu().numpy(), [1e3], np.zeros(size)])
    shares, _ = scipy.optimize.nnls(system, wanted)
    return torch.tensor(shares / shares.sum(), dtype=torch.float32, device=target.device)


def mlls(probabilities: Array, *, steps: int = 500) -> Tensor:
    """Maximum-likelihood shares by expectation-maximisation (Saerens et al., 2002).

    `probabilities`, [n, c], come from a classifier calibrated on equally common classes.
    """
    likelihood = torch.as_tensor(probabilities).double()
    shares = likelihood.new_full(likelihood.shape[1:], 1 / likelihood.shape[1])
    for _ in range(steps):
        before, shares = shares, shares * ((likelihood @ shares).reciprocal() @ likelihood)
        shares /= len(likelihood)
        if (shares - before).abs().sum() < 1e-6:
            break
    return shares.float()
