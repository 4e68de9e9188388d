"""What a pool and some examples add to the logits of the classes' words.

Words and pictures lie apart in an image-text model, so a class's text vector is no place from
which to move a prototype, as `prototypes` does. The words' logits stay, and to them is added the
Gaussian logit of each class's mean. The more of the listed classes are absent, the more a large
class is preferred to a small one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import chunks
from zslray.methods.assignments import Assignments, nearest
from zslray.methods.names.config import NamesConfig
from zslray.methods.prototypes.anchors import regress

EMPTY = 0.2
"""A class with this part of the typical count is half absent."""
PSEUDO_COUNT = 0.3
LEAST_SHARE = 0.01
"""Of the typical class's."""
TEMPERATURES = (1.3, 2.4)
"""With all classes present, and with none: then whole clusters may have the wrong name."""
MISNAMED = 4.0
"""In logits: words that trail so far on their class's examples are wholly replaced."""
RIDGE = 1.0


class Fitted(NamedTuple):
    """A sample x has the logits (x·textsᵀ + offsets + z·weightsᵀ + biases) / temperature."""

    texts: Tensor
    """[classes, d] mended, as are the [classes] `offsets`, where examples contradict the words."""
    offsets: Tensor
    centre: Tensor
    """[d], and z is `around(x, centre)`."""
    weights: Tensor
    biases: Tensor
    temperature: Tensor
    regression: Tensor
    """[attributes, d] which gives further classes their weights."""
    prior: Tensor


def around(features: Tensor, centre: Tensor) -> Tensor:
    return normalize(features - centre, eps=1e-3)


def fit_names(
    config: NamesConfig,
    texts: Tensor,
    attributes: Tensor,
    pool: Tensor,
    examples: Tensor,
    labels: Tensor,
) -> Fitted:
    """Samples have norm 1, and their products with the [classes, d] `texts` are logits.

    The [classes, a] `attributes` are centred, and may have no column.
    """
    centre = (pool.sum(0) + examples.sum(0)) / max(1, len(pool) + len(examples))
    z, parts = around(pool, centre), list(chunks((len(pool), len(texts))))
    shown = torch.bincount(labels, minlength=len(texts)).float()
    shown_sums = torch.zeros_like(texts).index_add_(0, labels, around(examples, centre))
    # From the other classes alone: a class's own examples count below.
    regressed = regress(attributes, shown_sums / shown.clamp(min=1)[:, None], shown, RIDGE)
    placed = config.attribute_weight * regressed.left_out
    texts, offsets = _mended(texts, pool, examples, labels, centre)

    def clusters_of(counts: Tensor, sums: Tensor) -> _Clusters:
        likeness, worth = _likeness(counts + shown, sums + shown_sums), config.example_weight
        return _Clusters(
            config, counts + worth * shown, sums + worth * shown_sums, counts, likeness
        )

    def given() -> Iterator[Tensor]:
        return (pool[rows] @ texts.T + offsets + z[rows] @ placed.T for rows in parts)

    clusters, assigned = clusters_of(torch.zeros_like(shown), torch.zeros_like(texts)), None
    for _ in range(config.iterations if len(pool) else 0):
        logits = given()
        if assigned is not None:
            logits = map(torch.add, logits, clusters.left_out(z, parts, assigned))
        assigned = Assignments.of(logits)
        clusters = clusters_of(assigned.counts(), assigned.sums(z))

    sums, sizes, (low, high) = clusters.sums, clusters.sizes, TEMPERATURES
    return Fitted(
        texts,
        offsets,
        centre,
        weights=placed + config.scale * sums / (sizes + config.anchor)[:, None],
        biases=clusters.logits(0, sums.square().sum(1), sizes),
        temperature=low + (high - low) * clusters.absent if assigned else texts.new_ones(()),
        regression=config.attribute_weight * regressed.weights,
        prior=normalize(clusters.counts + 1e-3, p=1, dim=0),
    )


class _Clusters(NamedTuple):
    config: NamesConfig
    sizes: Tensor
    """[classes] of the pool and the examples together, as are the [classes, d] `sums`."""
    sums: Tensor
    counts: Tensor
    """[classes] of the pool alone."""
    likeness: Tensor
    """See `_likeness`."""

    @property
    def absent(self) -> Tensor:
        """The share of the classes that the pool seems to lack. A few are more likely just rare."""
        share = _absence(self.counts).mean() * self.counts.any()
        return share.square() * (3 - 2 * share)

    def logits(self, products: Tensor | float, squares: Tensor, sizes: Tensor) -> Tensor:
        """From samples' products with the classes' sums, and the sums' squared lengths."""
        config, absent, typical = self.config, self.absent, _typical(self.counts)
        firm = sizes + config.anchor
        trust = sizes / firm
        # Where all classes are present, each gives up what its own samples gain on average. Or it
        # would draw its look-alikes' samples only because it has more.
        usual = (1 - absent) * self.likeness * (trust - trust.square() / 2)
        shares = (sizes + PSEUDO_COUNT) / (typical + PSEUDO_COUNT) + LEAST_SHARE
        gaussian = products / firm - squares / firm.square() / 2
        return config.scale * (gaussian - usual) + config.prior_weight * absent * shares.log()

    def left_out(self, z: Tensor, parts: list[slice], assigned: Assignments) -> Iterator[Tensor]:
        """Each sample's logits with the sample itself taken out of every class."""
        squares = self.sums.square().sum(1)
        for rows in parts:
            products, length = z[rows] @ self.sums.T, z[rows].square().sum(1, keepdim=True)
            own = torch.zeros_like(products).scatter_(
                1, assigned.classes[rows], assigned.weights[rows]
            )
            rest = (squares - 2 * own * products + own.square() * length).clamp(min=0)
            yield self.logits(products - own * length, rest, (self.sizes - own).clamp(min=0))


def _likeness(sizes: Tensor, sums: Tensor) -> Tensor:
    """The mean cosine of two samples of one class, starting from five pairs at 0.4."""
    products = (sums.square().sum(1) - sizes).clamp(min=0).sum()
    return ((products + 2) / ((sizes * (sizes - 1)).clamp(min=0).sum() + 5)).clamp(0.1, 1)


def _absence(counts: Tensor) -> Tensor:
    """[classes] from 0 to 1, by each count against the typical one."""
    return 1 / (1 + (counts / (EMPTY * _typical(counts) + 1e-6)).square())


def _typical(counts: Tensor) -> Tensor:
    """The size of the average sample's class."""
    return counts @ counts / counts.sum().clamp(min=1e-6)


def _mended(
    texts: Tensor, pool: Tensor, examples: Tensor, labels: Tensor, centre: Tensor
) -> tuple[Tensor, Tensor]:
    """Text vectors and offsets, where a class's words find neither its examples nor other samples.

    Such a name means nothing to the model. The class borrows the words that do fit its examples,
    so that likeness decides, and is raised to where words usually fit.
    """
    if not len(labels):
        return texts, torch.zeros(len(texts), device=texts.device)
    fits, chosen = (each[:, 0] for each in nearest(torch.cat([examples, pool]), texts, 1))
    count, shown = len(labels), torch.bincount(labels, minlength=len(texts)).clamp(min=1)

    def mean(rows: Tensor) -> Tensor:
        return torch.zeros_like(texts).index_add_(0, labels, rows) / shown[:, None]

    means, borrowed = mean(examples), mean(texts[chosen[:count]])
    gaps = (means * (borrowed - texts)).sum(1)
    found = torch.bincount(chosen[count:], minlength=len(texts)).float()
    doubt = _absence(found) * (gaps / MISNAMED).clamp(0, 1)
    texts = texts.lerp(borrowed, doubt[:, None])
    short = (fits.median() - (means * texts).sum(1)).clamp(min=0)
    apart = means - centre
    mending = (doubt * short / apart.square().sum(1).clamp(min=1e-6))[:, None] * apart
    return texts + mending, -mending @ centre
