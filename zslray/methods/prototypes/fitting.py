"""Fitting prototypes to whitened features, for every method that refines them on a pool."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import CHUNK_NUMBERS
from zslray.methods.calibration import balance
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.refinement import LEAST_ANCHOR, Fitted, Refinement
from zslray.methods.transductive import SPARSE, Evidence, estimate_prior

SIMULATED = 20
"""Samples of each class that an estimator of the prior gets."""


def fit_prototypes(
    config: PrototypesConfig,
    seen: Tensor,
    labels: Tensor,
    pool: Tensor,
    class_vectors: Tensor,
    prior: Tensor,
    *,
    pool_logits: Tensor | None = None,
    examples: tuple[Tensor, Tensor] | None = None,
) -> Fitted:
    """Features and class vectors have norm 1. The pool may hold the last `len(prior)` classes.

    `pool_logits`, [pool, len(prior)], come from another view of the samples, such as their regions
    or a text. They are added at every assignment, and a model should add them to its scores too.
    `examples` are the features and labels of a few more samples, of any class.
    """
    anchors = Anchors(seen, labels, class_vectors, config.ridge)
    if examples is not None:
        anchors.add_examples(*examples)
    if not (len(pool) and config.iterations):
        regression = anchors.of_attributes(anchors.regressed)
        return Fitted(normalize(anchors.places), torch.zeros_like(anchors.sizes), regression, prior)
    pooled = slice(len(class_vectors) - len(prior), None)
    if config.prior == SPARSE:
        return Refinement(config, anchors, pool, pooled, pool_logits).fit()

    # Real deviations from a class's mean, with which to simulate samples of the pool's classes.
    rows = torch.linspace(0, len(seen) - 1, SIMULATED * len(prior), device=seen.device).long()
    lengths = anchors.means.norm(dim=1)[labels].mean()
    deviations = (seen[rows] - anchors.means[labels[rows]]) / lengths
    prototypes, biases = normalize(anchors.places), torch.zeros_like(anchors.sizes)
    directions, regressed = anchors.directions, anchors.regressed
    for iteration in range(config.iterations + 1):
        logits = config.scale * pool @ prototypes[pooled].T
        if pool_logits is not None:
            logits += pool_logits
        if config.estimates_prior:
            simulated = _simulate(prototypes[pooled], deviations, config)
            prior = estimate_prior(config.prior, Evidence(pool, logits), *simulated)
            biases[pooled] = config.prior_weight * (prior.log() - prior @ prior.log())
        else:
            biases[pooled] = balance(logits, prior, biases[pooled])
        if iteration == config.iterations:
            break

        assignments = (logits + biases[pooled]).softmax(1)
        sizes = anchors.sizes.clone()[:, None]
        sums = anchors.means * sizes
        sums[pooled] += assignments.T @ pool
        sizes[pooled] += assignments.sum(0)[:, None]
        # Anchored to where all the other classes would put it, a class can't confirm its own error.
        regressed = anchors.regress(sums / sizes.clamp(min=1e-6), sizes[:, 0])
        pull = (config.anchor * sizes + LEAST_ANCHOR) * anchors.trust
        anchored = normalize(regressed.left_out) @ directions
        prototypes = normalize(
            (sums @ directions + pull * anchored) / (sizes + pull) @ directions.T
        )
    return Fitted(prototypes, biases, anchors.of_attributes(regressed), prior)


def _simulate(
    prototypes: Tensor, deviations: Tensor, config: PrototypesConfig
) -> tuple[Evidence, Tensor]:
    """Labelled samples as far from their prototypes as seen samples are from their means."""
    labels = torch.arange(len(prototypes), device=prototypes.device).repeat(SIMULATED)
    features = normalize(prototypes[labels] + deviations)
    scored = features if config.prior == "bbse" else features[: CHUNK_NUMBERS // len(prototypes)]
    return Evidence(features, config.scale * scored @ prototypes.T), labels
