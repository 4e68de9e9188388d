"""Fitting prototypes to whitened features, for `prototypes` and for Bi-VAEGAN's guide."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.calibration import balance
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.transductive import Evidence, estimate_prior
from zslray.methods.whitening import class_means

LEAST_ANCHOR = 0.5
"""In samples: holds a class that has none at its regressed place."""
TRUST_POWER = 0.7
SIMULATED = 20
"""Samples of each class that an estimator of the prior gets."""


class Fitted(NamedTuple):
    prototypes: Tensor
    """[classes, d] at norm 1"""
    biases: Tensor
    """[classes]"""
    regression: Tensor
    """[attributes, d], which places further classes."""
    prior: Tensor


def fit_prototypes(
    config: PrototypesConfig,
    seen: Tensor,
    labels: Tensor,
    pool: Tensor,
    class_vectors: Tensor,
    prior: Tensor,
) -> Fitted:
    """Features and class vectors have norm 1. The pool may hold the last `len(prior)` classes."""
    count, pooled = len(class_vectors), slice(len(class_vectors) - len(prior), None)
    gram = class_vectors.double() @ class_vectors.double().T
    seen_means = class_means(seen, labels, count)
    seen_sizes = torch.bincount(labels, minlength=count).float()[:, None]
    # Real deviations from a class's mean, with which to simulate samples of the pool's classes.
    rows = torch.linspace(0, len(seen) - 1, SIMULATED * len(prior), device=seen.device).long()
    deviations = (seen[rows] - seen_means[labels[rows]]) / seen_means.norm(dim=1)[labels].mean()

    coefficients, anchors = _regress(gram, seen_means, seen_sizes, config.ridge)
    directions, trust = _trust((seen_means - anchors)[seen_sizes[:, 0] > 0])
    prototypes = normalize(class_vectors @ (class_vectors.T @ coefficients))
    biases = torch.zeros_like(seen_sizes[:, 0])
    iterations = config.iterations if len(pool) else 0
    for iteration in range(iterations + 1 if iterations else 0):
        logits = config.scale * pool @ prototypes[pooled].T
        if config.estimates_prior:
            simulated = _simulate(prototypes[pooled], deviations, config.scale)
            prior = estimate_prior(config.prior, Evidence(pool, logits), *simulated)
            biases[pooled] = config.prior_weight * (prior.log() - prior @ prior.log())
        else:
            biases[pooled] = balance(logits, prior, biases[pooled])
        if iteration == iterations:
            break

        assignments = (logits + biases[pooled]).softmax(1)
        sums, sizes = seen_means * seen_sizes, seen_sizes.clone()
        sums[pooled] += assignments.T @ pool
        sizes[pooled] += assignments.sum(0)[:, None]
        # Anchored to where all the other classes would put it, a class can't confirm its own error.
        coefficients, anchors = _regress(gram, sums / sizes.clamp(min=1e-6), sizes, config.ridge)
        pull = (config.anchor * sizes + LEAST_ANCHOR) * trust
        moved = (sums @ directions + pull * (normalize(anchors) @ directions)) / (sizes + pull)
        prototypes = normalize(moved @ directions.T)
    return Fitted(prototypes, biases, class_vectors.T @ coefficients, prior)


def _regress(gram: Tensor, means: Tensor, sizes: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Ridge regression's dual coefficients, and each class's mean as the others predict it.

    A mean of few samples is trusted less, and one of none not at all.
    """
    precision = torch.linalg.inv(gram + torch.diag(ridge + 1 / sizes[:, 0].clamp(min=1e-6))).float()
    coefficients = precision @ means
    return coefficients, means - coefficients / precision.diagonal()[:, None]


def _trust(errors: Tensor) -> tuple[Tensor, Tensor]:
    """The principal directions of the regression's errors, and the anchor's weight along each.

    Where the regression errs most on seen classes, the samples count for more.
    """
    variances, directions = torch.linalg.eigh(errors.T @ errors)
    variances = variances / variances.mean().clamp(min=1e-12) + 0.5
    trust = variances**-TRUST_POWER
    return directions, trust * variances.sum() / (trust @ variances)


def _simulate(prototypes: Tensor, deviations: Tensor, scale: float) -> tuple[Evidence, Tensor]:
    """Labelled samples as far from their prototypes as seen samples are from their means."""
    labels = torch.arange(len(prototypes), device=prototypes.device).repeat(SIMULATED)
    features = normalize(prototypes[labels] + deviations)
    return Evidence(features, scale * features @ prototypes.T), labels
