"""Whitening by the seen classes' within-class covariance, with PCA as an option."""

from collections.abc import Iterable
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.engine import Statistics
from zslray.methods.products import eigen


def class_means(features: Tensor, labels: Tensor, count: int) -> Tensor:
    return Statistics.of(features, labels, count).means


def whitened_width(width: int, components: int) -> int:
    return min(components or width, width)


def decorrelation(features: Tensor, labels: Tensor, shrinkage: float) -> Tensor:
    """A [d, d] map that turns the within-class covariance into the identity."""
    residuals = features - class_means(features, labels, int(labels.max()) + 1)[labels]
    return inverse_root((residuals.T @ residuals).double() / len(features), shrinkage)


def inverse_root(covariance: Tensor, shrinkage: float) -> Tensor:
    """Of a covariance that is first shrunk by `shrinkage` times its mean eigenvalue."""
    identity = torch.eye(len(covariance), dtype=torch.float64, device=covariance.device)
    covariance = covariance + identity * (shrinkage * covariance.diagonal().mean() + 1e-12)
    # Any square root will do, since only inner products follow, and Cholesky's is the cheapest.
    factor = torch.linalg.cholesky(covariance, upper=True)
    inverse: Tensor = torch.linalg.solve_triangular(factor, identity, upper=True)
    return inverse.float()


def fit_whitening(
    train: Tensor, labels: Tensor, pool: Iterable[Tensor], shrinkage: float, components: int
) -> tuple[Tensor, Tensor]:
    """The centre [d] and the projection [d, k] for `whiten`.

    With `components`, only so many leading principal directions of the whitened samples, the
    pool's batches included, are kept.
    """
    train, width = normalize(train), train.shape[1]
    centre = train.mean(0)
    projection = decorrelation(train, labels, shrinkage)
    if whitened_width(width, components) < width:
        spread = torch.zeros_like(projection)
        for samples in chain(train.split(4096), pool):
            white = whiten(samples, centre, projection)
            spread.addmm_(white.T, white)
        projection = projection @ eigen(spread)[1][:, -components:]
    return centre, projection


def whiten(features: Tensor, centre: Tensor, projection: Tensor) -> Tensor:
    """Features at norm 1, centred, projected, and at norm 1 again."""
    return normalize((normalize(features) - centre) @ projection)


def centred(class_vectors: Tensor, centre: Tensor) -> Tensor:
    """Class vectors at norm 1, centred, and at norm 1 again."""
    return normalize(normalize(class_vectors) - centre)
