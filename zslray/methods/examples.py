"""Learning from labelled examples, on top of any logits: kernel logistic regression.

The corrected logit is trust · logit + Σ kernel(sample, example) · weight. Cross-validation chooses
the trust, so examples overrule logits as far as they prove them wrong.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from zslray.methods.logits import spread_rows
from zslray.methods.products import eigen

FOLDS = 5
TRUSTS = (1.0, 0.5, 0.25, 0.0)
MOST_CENTRES = 512
"""Examples that the kernel is centred on, and that the trust is chosen on. All are fitted."""
STEPS = 60


class Learning(NamedTuple):
    """`benchmarks/fields.py --choose` compares these with their neighbours."""

    sharpness: float = 2.5
    """The kernel is exp(sharpness · (cosine − 1))."""
    deviation: float = 4.0
    """Of the correction, in logits, before any example."""
    last_deviation: float = 16.0
    """The same for a trained model, where no refining follows to carry the correction further."""
    spare: float = 20.0
    """Whatever the logits say, a class with examples has the probability 1 / (classes + spare)."""
    evidence: float = 25.0
    """The held-out log-likelihood that it takes to give up all trust."""


LEARNING = Learning()


class Correction(NamedTuple):
    scale: Tensor
    """Brings the logits to the scale of log-probabilities."""
    trust: Tensor
    floors: Tensor
    """[classes] the logarithm of each class's least probability; −inf without examples."""
    sharpness: Tensor
    centres: Tensor
    """[m, d] at norm 1."""
    weights: Tensor
    """[m, classes]"""

    def __call__(self, logits: Tensor, features: Tensor, first: int = 0) -> Tensor:
        """For logits of the classes from `first` on, which may end with some added since."""
        known, added = (self.scale * logits).tensor_split([len(self.floors) - first], 1)
        corrected = self.trust * raised(known, self.floors[first:])
        return torch.cat([corrected + self.residuals(features)[:, first:], self.trust * added], 1)

    def residuals(self, features: Tensor) -> Tensor:
        return _kernel(features, self.centres, self.sharpness) @ self.weights

    def named(self) -> dict[str, Tensor]:
        return dict(zip(_KEYS, self, strict=True))

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor]) -> Self | None:
        return cls(*(tensors[key] for key in _KEYS)) if _KEYS[0] in tensors else None


_KEYS = [
    f"correction.{key}" for key in ("scale", "trust", "floors", "sharpness", "centres", "weights")
]


def raised(logits: Tensor, floors: Tensor) -> Tensor:
    """So that examples can teach a class whose name means nothing, or which has none."""
    return logits.logaddexp(logits.logsumexp(-1, keepdim=True) + floors)


def folds_of(labels: Tensor) -> Tensor:
    """Each example's fold. A class is spread over all of them."""
    return labels.argsort(stable=True).argsort() % FOLDS


def learn(
    logits: Tensor, features: Tensor, labels: Tensor, scale: float | None = None
) -> Correction:
    """From the examples' [n, classes] logits, and their [n, d] features at norm 1.

    `scale` is for a trained model, whose logits it brings to the scale of log-probabilities.
    """
    deviation = LEARNING.deviation if scale is None else LEARNING.last_deviation
    scale = scale or 1.0
    logits, order, count = scale * logits, labels.argsort(stable=True), logits.shape[1]
    rows = order[spread_rows(len(order), count)]
    some = rows[spread_rows(len(rows), len(TRUSTS) * FOLDS * count)]
    some = some[:: -(-len(some) // MOST_CENTRES)]
    sharpness, trusts = logits.new_tensor(LEARNING.sharpness), logits.new_tensor(TRUSTS)
    centres = features[some]
    basis = deviation * _basis(centres, centres, sharpness)[0]

    # Every trust and fold at once: [trusts, folds, examples, classes].
    held = one_hot(folds_of(labels[some]), FOLDS).T.float()[..., None]
    shown = ((1 - held) * one_hot(labels[some], count)).sum(1, keepdim=True)
    given = trusts[:, None, None, None] * raised(logits[some], _floors(shown))
    tried = given + _fitted(given, basis, labels[some], 1 - held)
    fits = ((held * tried).sum(1).softmax(-1) * one_hot(labels[some], count)).sum(2)
    # Bounded, so that no one example can cost all trust.
    fits = (fits + 0.05 / count).log().sum(1)
    trust = trusts[(fits - LEARNING.evidence * (1 - trusts)).argmax()]

    floors = _floors(torch.bincount(labels, minlength=count))
    basis, mapping = (deviation * each for each in _basis(features[rows], centres, sharpness))
    weights = _fit(trust * raised(logits[rows], floors), basis, labels[rows], logits.new_ones(1))
    weights = mapping @ weights
    return Correction(logits.new_tensor(scale), trust, floors, sharpness, centres, weights)


def _floors(shown: Tensor) -> Tensor:
    return ((shown > 0) / (shown.shape[-1] + LEARNING.spare)).log()


def _kernel(features: Tensor, centres: Tensor, sharpness: Tensor) -> Tensor:
    return (sharpness * (features @ centres.T - 1)).exp()


def _basis(features: Tensor, centres: Tensor, sharpness: Tensor) -> tuple[Tensor, Tensor]:
    """Orthogonal columns whose weights' prior is standard normal, and the kernel's map to them."""
    values, vectors = eigen(_kernel(centres, centres, sharpness))
    mapping = vectors / values.clamp(min=1e-3).sqrt()
    basis = _kernel(features, centres, sharpness) @ mapping
    turn = eigen(basis.T @ basis)[1]
    return basis @ turn, mapping @ turn


def _fit(given: Tensor, basis: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    """The likeliest weights, by Nesterov's method under Böhning's bound on the curvature."""
    targets = counted * one_hot(labels, given.shape[-1])
    step = 1 / (basis.square().sum(0)[:, None] / 2 + 1)
    weights = ahead = basis.new_zeros(basis.shape[1], given.shape[-1])
    for number in range(STEPS):
        # Denormal numbers would slow the products.
        errors = (given + basis @ ahead).softmax(-1).clamp_(min=1e-12).mul_(counted).sub_(targets)
        before, weights = weights, ahead - step * (basis.T @ errors + ahead)
        ahead = weights + number / (number + 3) * (weights - before)
    return weights


def _fitted(given: Tensor, basis: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    """`basis @ _fit(...)` by the same steps, each of which takes one square product and not two."""
    targets = counted * one_hot(labels, given.shape[-1])
    smoother = -basis / (basis.square().sum(0) / 2 + 1) @ basis.T
    fitted = ahead = torch.zeros_like(given)
    for number in range(STEPS):
        errors = (given + ahead).softmax(-1).clamp_(min=1e-12).mul_(counted).sub_(targets)
        before, fitted = fitted, smoother @ errors.sub_(ahead, alpha=0.5)
        ahead = fitted.lerp(before, -number / (number + 3))
    return fitted
