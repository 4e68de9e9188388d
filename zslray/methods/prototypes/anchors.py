"""Where class vectors put the classes among the features, and how far that can be trusted.

Each seen class is left out in turn and plays an unseen one. Ridge regression gives all of these
episodes in closed form.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.products import eigen
from zslray.methods.whitening import class_means

TRUST_POWER = 0.7
EXAMPLE_ANCHOR = 1.4
"""In noise ratios: the weight of a regressed place against its class's examples."""


class Regressed(NamedTuple):
    weights: Tensor
    """[k, d]"""
    left_out: Tensor
    """[classes, d] each class's mean as all the other classes predict it."""


def regress(vectors: Tensor, means: Tensor, sizes: Tensor, ridge: float) -> Regressed:
    """Ridge regression of [classes, d] means on [classes, k] vectors, linear in the classes.

    A mean of few samples is trusted less, and one of none not at all.
    """
    vectors = vectors.double()
    weighted = vectors * (sizes / (ridge * sizes + 1))[:, None]
    gram = vectors.T @ weighted
    gram.diagonal().add_(1)
    influence = torch.cholesky_solve(weighted.T, torch.linalg.cholesky(gram)).T
    weights, leverage = influence.T @ means.double(), (influence * vectors).sum(1, keepdim=True)
    left_out = (vectors @ weights - leverage * means) / (1 - leverage)
    return Regressed(weights.float(), left_out.float())


class Anchors:
    """What the labelled samples say of every class. Features and class vectors have norm 1."""

    def __init__(self, seen: Tensor, labels: Tensor, class_vectors: Tensor, ridge: float) -> None:
        count, attributes = class_vectors.shape
        # Few classes span fewer dimensions than there are attributes.
        few = count < attributes
        self._basis = torch.linalg.qr(class_vectors.T).Q if few else None
        self._vectors = class_vectors if self._basis is None else class_vectors @ self._basis
        self.seen, self.labels, self._ridge = seen, labels, ridge
        self.sizes = torch.bincount(labels, minlength=count).float()
        self.known = self.sizes > 0
        self.means = class_means(seen, labels, count)
        self.regressed = self.regress(self.means, self.sizes)
        self.places = self._vectors @ self.regressed.weights
        """[classes, d] the regression's own prediction, a seen class's mean included."""
        self.directions, self.trust = _trust((self.means - self.regressed.left_out)[self.known])

    def add_examples(self, features: Tensor, labels: Tensor, weight: float) -> None:
        """A few labelled samples of any class. They move its place, and make no class `known`.

        Where class vectors place the classes, this gains more than `examples.learn` afterwards.
        """
        pull = max(1.0, EXAMPLE_ANCHOR * self.noise_ratio()) * self.trust
        sums = (self.means * self.sizes[:, None]).index_add(0, labels, features)
        self.sizes = self.sizes + torch.bincount(labels, minlength=len(self.sizes))
        self.means = sums / self.sizes.clamp(min=1)[:, None]
        self.regressed = self.regress(self.means, self.sizes)
        moved = sums @ self.directions + pull * (self.regressed.left_out @ self.directions)
        moved = moved / (self.sizes[:, None] + pull) @ self.directions.T
        self.places = (self._vectors @ self.regressed.weights).where(self.known[:, None], moved)
        self.sizes = self.sizes.where(self.known, weight * self.sizes)

    def regress(self, means: Tensor, sizes: Tensor) -> Regressed:
        return regress(self._vectors, means, sizes, self._ridge)

    def of_attributes(self, regressed: Regressed) -> Tensor:
        """[attributes, d] the map that places further classes."""
        return regressed.weights if self._basis is None else self._basis @ regressed.weights

    def deviations(self, count: int) -> Tensor:
        """Of so many seen samples from their classes' means, in units of a mean's length."""
        rows = torch.linspace(0, len(self.seen) - 1, count, device=self.seen.device).long()
        length = self.means.norm(dim=1)[self.labels].mean().clamp(min=1e-12)
        deviations: Tensor = (self.seen[rows] - self.means[self.labels[rows]]) / length
        return deviations

    def noise_ratio(self) -> float:
        """The samples' variance within a class over that of an anchor's error.

        It is the number of samples that an anchor is worth: about 2 for birds and their
        attributes, and hundreds where the class vectors fully explain the classes.
        """
        sizes, means = self.sizes[self.known], self.means[self.known]
        if (freedom := sizes.sum() - len(sizes)) < 1:
            return 0.0
        within = (sizes @ (1 - means.square().sum(1))).clamp(min=0) / freedom
        along = (means * normalize(self.regressed.left_out[self.known])).sum(1).clamp(min=0)
        error = (means.square().sum(1) - along.square() - within / sizes).mean()
        # With few samples the error is known only so well.
        floor = 1e-3 + (within / sizes).mean() / 4
        return float(within / error.clamp(min=floor))


def _trust(errors: Tensor) -> tuple[Tensor, Tensor]:
    """The principal directions of the regression's errors, and the anchor's weight along each.

    Where the regression errs most on seen classes, the samples count for more.
    """
    variances, directions = eigen(errors.T @ errors)
    variances = variances / variances.mean().clamp(min=1e-12) + 0.5
    trust = variances**-TRUST_POWER
    return directions, trust * variances.sum() / (trust @ variances)
