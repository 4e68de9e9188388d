"""The pool engine: expectation-maximisation of class means, for every method that refines.

A sample z, at norm 1, has for class c the logit

    base(z, c) + scale · likeness(z, mean of c) + bias of c.

A step makes a `Head` from the classes' `Statistics`, and assigns the pool again under it. A method
supplies the base, the anchors that hold the means, and the rule that turns shares into biases.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import chunks
from zslray.methods.assignments import Assignments

Base = Callable[[slice], Tensor]
"""The [rows, classes] logits that some rows of the pool have from elsewhere, such as from words."""


class Statistics(NamedTuple):
    sizes: Tensor
    """[classes] in samples."""
    sums: Tensor
    """[classes, d]"""

    @classmethod
    def of(cls, features: Tensor, labels: Tensor, count: int, weight: float = 1.0) -> Self:
        sums = features.new_zeros(count, features.shape[1]).index_add_(0, labels, features)
        return cls(weight * torch.bincount(labels, minlength=count).float(), weight * sums)

    def including(self, features: Tensor, assigned: Assignments) -> Self:
        """With a pool that is assigned to the last classes."""
        sizes, sums = self.sizes.clone(), self.sums.clone()
        sizes[-assigned.class_count :] += assigned.counts()
        sums[-assigned.class_count :] += assigned.sums(features)
        return type(self)(sizes, sums)

    @property
    def means(self) -> Tensor:
        return self.sums / self.sizes.clamp(min=1e-6)[:, None]


class Head(NamedTuple):
    means: Tensor
    """[classes, d]"""
    biases: Tensor
    scale: float
    cosine: bool
    """Whether likeness is the cosine, or the Gaussian z·m − ‖m‖²/2, which is 0 for no mean."""
    own: Tensor | None = None
    """[classes] the part of a mean that one whole sample makes up, to leave that sample out."""

    def linear(self) -> tuple[Tensor, Tensor]:
        """The [classes, d] weights and the biases that give the logits."""
        if self.cosine:
            return self.scale * normalize(self.means), self.biases
        return self.scale * self.means, self.biases - self.scale * self.means.square().sum(1) / 2

    def logits(
        self, pool: Tensor, base: Base | None = None, before: Assignments | None = None
    ) -> Iterator[Tensor]:
        """In batches. Each sample is left out of the means that it was in `before`."""
        (weights, biases), squares = self.linear(), self.means.square().sum(1)
        for rows in chunks((len(pool), len(weights))):
            logits = pool[rows] @ weights.T
            if before is not None and self.own is not None:
                classes = before.classes[rows]
                part, square = before.weights[rows] * self.own[classes], squares[classes]
                product = logits.gather(1, classes) / self.scale
                product = product * square.sqrt() if self.cosine else product
                rest = square - 2 * part * product + part.square()
                change = self._likeness((product - part) / (1 - part), rest / (1 - part).square())
                change -= self._likeness(product, square)
                logits.scatter_add_(1, classes, self.scale * change)
            logits += biases
            yield logits if base is None else logits.add_(base(rows))

    def _likeness(self, product: Tensor, square: Tensor) -> Tensor:
        return product / square.clamp(min=1e-12).sqrt() if self.cosine else product - square / 2


def refine(
    update: Callable[[Assignments], tuple[Tensor, Head]],
    assigned: Assignments,
    steps: int,
    base: Base | None = None,
) -> tuple[Head, Assignments]:
    """The last head, and the assignments that it was made from.

    `update` gives the pool's features, which it may whiten anew, and the head for them.
    """
    pool, head = update(assigned)
    for _ in range(steps - 1):
        assigned = Assignments.of(head.logits(pool, base, assigned))
        pool, head = update(assigned)
    return head, assigned


class Shares(NamedTuple):
    """The rule for a pool that may lack any number of the listed classes.

    An absent class wins a few samples at the edge of a real cluster, and then half of it. Splitting
    always raises the likelihood, so no estimator of shares notices. This rule prefers a large class
    to a small one, in so far as the pool seems to lack classes.
    """

    counts: Tensor
    """[classes] the pool's expected samples."""
    empty_share: float
    """A class with this part of the typical count is half absent."""

    @property
    def typical(self) -> Tensor:
        """The size of a sample's class, as a geometric mean over the samples."""
        return (self.counts.xlogy(self.counts).sum() / self.counts.sum()).exp()

    @property
    def absence(self) -> Tensor:
        """[classes] from 0 to 1."""
        return 1 / (1 + (self.counts / (self.empty_share * self.typical + 1e-6)).square())

    def absent(self, among: Tensor | slice = slice(None)) -> Tensor:
        """The share of classes that are absent, flattened at both ends: a few are likelier rare."""
        share = self.absence[among].mean()
        return share.square() * (3 - 2 * share)

    def biases(self, weight: Tensor) -> Tensor:
        """How far the counts' logarithms, with half a sample added, lie below the typical one.

        A larger class gains nothing, or it would swallow the others where the base says little.
        """
        return weight * ((self.counts + 0.5) / (self.typical + 0.5)).log().clamp(max=0)
