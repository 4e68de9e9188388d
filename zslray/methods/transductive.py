"""What methods that learn from the pool have in common: its class prior."""

from typing import Annotated, NamedTuple

import torch
from pydantic import BeforeValidator, Field
from torch import Tensor

from zslray.methods import priors
from zslray.methods.config import Config
from zslray.methods.logits import fit_scale
from zslray.methods.whitening import class_means

ESTIMATORS = ("counts", "cpe", "bbse", "mlls")
SPARSE = "sparse"
"""The prior that `prototypes` finds together with the classes that are present at all."""
MOST_CONFUSED = 2000
"""The most classes for bbse, whose confusion matrix is classes × classes."""
FLOOR = 0.02
"""The part of an estimate that stays uniform, so that a share of zero is never final."""

_HELP = (
    "The pool's class shares: uniform, oracle, a file, or estimated by counts, cpe, bbse or mlls, "
    "or by sparse, which expects absent classes."
)
Prior = Annotated[str, BeforeValidator(str), Field(description=_HELP)]


class TransductiveConfig(Config):
    prior: Prior = SPARSE

    @property
    def uses_pool(self) -> bool:
        return self.pool != "none"

    @property
    def given_prior(self) -> str | None:
        return None if self.prior == "uniform" or self.estimates_prior else self.prior

    @property
    def estimates_prior(self) -> bool:
        return self.prior in (*ESTIMATORS, SPARSE)


class Evidence(NamedTuple):
    """Samples in a classifier's feature space, with its scores of the pool's classes."""

    features: Tensor
    scores: Tensor


def estimate_prior(estimator: str, pool: Evidence, generated: Evidence, labels: Tensor) -> Tensor:
    """The pool's shares, judged beside generated samples that the classifier was not fitted on.

    Only bbse needs the scores of all generated samples; mlls does with those of the first ones.
    """
    count = pool.scores.shape[1]
    if estimator == "counts" or count == 1:
        shares = priors.counts(pool.scores)
    elif estimator == "cpe":
        means = class_means(generated.features.float(), labels, count)
        shares = priors.cpe(pool.features, pool.scores, means)
    elif estimator == "bbse":
        cells = torch.bincount(generated.scores.argmax(1) * count + labels, minlength=count**2)
        confusion = cells.view(count, count) / torch.bincount(labels, minlength=count)
        shares = priors.bbse(confusion, priors.counts(pool.scores))
    else:
        scale = fit_scale(generated.scores, labels[: len(generated.scores)])
        shares = priors.mlls((scale * pool.scores).softmax(1))
    return floored(shares)


def floored(shares: Tensor) -> Tensor:
    return (1 - FLOOR) * shares + FLOOR / len(shares)
