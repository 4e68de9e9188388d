"""The trainer of `names`: examples correct the words, and the pool engine refines the result.

Words and pictures lie far apart in an image-text model, so a class's text vector can't be the
first guess at its pictures' mean. The words' logits stay as the base, and the means start at zero.
"""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import chunks
from zslray.data.samples import NONE
from zslray.errors import InputError
from zslray.labelling.names.config import NamesConfig
from zslray.labelling.names.model import NamesModel, directions, parts
from zslray.methods.assignments import Assignments
from zslray.methods.config import Recipes
from zslray.methods.engine import Head, Shares, Statistics, refine
from zslray.methods.examples import learn
from zslray.methods.logits import MOST_SCORES, spread_rows
from zslray.methods.model import BATCH_ROWS
from zslray.methods.products import eigen
from zslray.methods.prototypes.anchors import regress
from zslray.methods.schema import Schema
from zslray.methods.task import Samples, slices
from zslray.methods.trainer import Trainer
from zslray.methods.whitening import inverse_root

BLOCK = 192
"""Columns of a scatter that are computed at once."""


class Names(Trainer[NamesConfig]):
    """Classes known by their words alone, refined on the pool: what zslray label trains."""

    config_type = NamesConfig
    model_type = NamesModel
    recipes: ClassVar[Recipes] = {"plain": {"iterations": 0}}
    uses_examples = True

    def set_up(self) -> None:
        task = self.task
        vectors, (width,) = self.tensor(task.class_vectors), task.schema.feature_shape
        raw = vectors[:, width:]
        spread = (raw.amax(0) - raw.amin(0)).clamp(min=1e-12)
        self.given = {"attribute_centre": raw.mean(0), "attribute_range": spread}
        self.given["texts"], self.attributes = parts(vectors, task.schema, self.given)
        if NONE in task.schema.classes:
            # NONE has no words. It gets the classes' mean vector, whose logit is never the largest.
            self.given["texts"][task.schema.classes.index(NONE)] = self.given["texts"].mean(0)
        labelled = [self.tensor(each[:]) for each in (task.train, task.examples) if len(each)]
        self.examples = torch.cat([vectors.new_zeros(0, width), *labelled])
        self.labels = torch.cat([self.tensor(task.labels), self.tensor(task.example_labels)])
        self.fitted: dict[str, Tensor] = {}

    @classmethod
    def check(cls, schema: Schema) -> None:
        if "names" not in schema.source.preprocessing:
            raise InputError(
                "This method needs the classes' words as vectors, and the data set has none. "
                "It takes the data sets that zslray label makes."
            )

    def train_round(self, index: int) -> dict[str, float]:
        pool, (count, width) = self.task.pool, self.given["texts"].shape
        some = self.tensor(pool[spread_rows(len(pool), 4 * width)])
        some = torch.cat([some, self.examples])
        self.fitted = {"centre": (centre := normalize(some).sum(0) / max(1, len(some)))}
        self._learn_examples(*directions(self.examples, centre))
        axes = _principal_axes(directions(some, centre)[1])[:, -self.config.components :]
        zeros = axes.new_zeros(count, axes.shape[1])
        self.fitted |= {"projection": axes, "means": zeros, "biases": axes.new_zeros(count)}
        self.fitted["prior"] = axes.new_ones(count)
        if len(pool) and self.config.iterations:
            self._refine(centre, axes)
        return {}

    def _learn_examples(self, unit: Tensor, z: Tensor) -> None:
        shown = Statistics.of(z, self.labels, len(self.attributes))
        # Each class's mean is predicted from the other classes. Its own examples are learnt below.
        regressed = regress(self.attributes, shown.means, shown.sizes, 1.0)
        weight = self.config.attribute_weight
        self.fitted["weights"] = weight * regressed.left_out
        self.fitted["regression"] = weight * regressed.weights
        if len(z):
            self.fitted |= learn(self.model().before_pool(unit, z), z, self.labels).named()

    def _refine(self, centre: Tensor, axes: Tensor) -> None:
        config, pool, model, count = self.config, self.task.pool, self.model(), len(self.attributes)

        def batches(samples: Samples) -> Iterator[tuple[slice, tuple[Tensor, Tensor]]]:
            for part in slices(len(samples), BATCH_ROWS):
                yield part, directions(self.tensor(samples[part]), centre)

        # The logits are kept from this one pass, unless they would fill the memory.
        is_kept = len(pool) * count <= MOST_SCORES
        kept = axes.new_empty(len(pool), count if is_kept else 0)
        z = axes.new_empty(len(pool), axes.shape[1])
        for part, (unit, centred) in batches(pool):
            z[part] = normalize(centred @ axes)
            if is_kept:
                kept[part] = model.before_pool(unit, centred)
        examples, scatter = normalize(directions(self.examples, centre)[1] @ axes), z.T @ z

        def base(rows: slice) -> Tensor:
            if is_kept:
                return kept[rows]
            some = pool.subset(np.arange(rows.start, rows.stop))
            return torch.cat([model.before_pool(*batch) for _, batch in batches(some)])

        def update(assigned: Assignments) -> tuple[Tensor, Head]:
            found = Statistics(assigned.counts(), assigned.sums(z))
            # Rounding may leave a tiny pool's scatter within classes below zero.
            turn = inverse_root(1.001 * scatter - found.means.T @ found.sums, config.shrinkage)
            white, shares = normalize(z @ turn), Shares(found.sizes, config.empty_share)
            self.fitted |= {"projection": axes @ turn, "prior": found.sizes + 1e-3}
            shown = normalize(examples @ turn), self.labels, count, config.example_weight
            sizes, sums = Statistics.of(*shown).including(white, assigned)
            # With a sample or two of each class, the pool has nothing to teach.
            weight = float(1 / (1 + (config.least_size / shares.typical).square()))
            # A class with examples is not absent.
            biases = shares._replace(counts=sizes).biases(
                weight * config.prior_weight * shares.absent()
            )
            own = 1 / (sizes + config.anchor)
            return white, Head(own[:, None] * sums, biases, weight * config.scale, False, own)

        start = Assignments.of(map(base, chunks((len(pool), count))))
        head, _ = refine(update, start, config.iterations, base)
        self.fitted["means"], self.fitted["biases"] = head.linear()

    def model(self) -> NamesModel:
        return NamesModel(self.config, self.task.schema, self.given | self.fitted)

    def prior(self) -> Tensor | None:
        shares = self.fitted["prior"][self.task.pool_classes]
        return shares / shares.sum() if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        return self.fitted

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """Its one round makes every tensor anew, so any release's will do."""
        self.fitted = {name: tensor.to(self.device) for name, tensor in saved.items()}


def _principal_axes(z: Tensor) -> Tensor:
    """The leading ones last. `eigen` reads only the lower triangle, so little else is computed."""
    scatter = z.new_zeros(z.shape[1], z.shape[1])
    for block in slices(len(scatter), BLOCK):
        scatter[block.start :, block] = z[:, block.start :].T @ z[:, block]
    return eigen(scatter)[1]
