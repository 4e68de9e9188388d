"""What Bi-VAEGAN believes about the pool: its class shares and, if guided, its samples' classes."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.bivaegan.classifier import Head, fit_head, synthesise
from zslray.methods.bivaegan.levels import Material
from zslray.methods.bivaegan.spaces import CHUNK, Spaces
from zslray.methods.calibration import balance
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import fit_prototypes
from zslray.methods.transductive import Evidence, estimate_prior, floored

RENEWAL = 0.3
"""The part of the assignments that the classifier replaces each epoch."""
SPREAD = 7.0
"""The standard deviation that its logits get for that, since a short fit leaves them flat."""


@dataclass(frozen=True)
class PoolJudge:
    """Its updates are tensors of the trainer's state, by name."""

    spaces: Spaces
    material: Material
    random: torch.Generator

    def predictions(self) -> Tensor:
        """Each pool sample's likeliest class."""
        first = len(self.material.class_vectors) - len(self.material.prior)
        return self._judge(self._head()).scores.argmax(1) + first

    def estimated(self) -> dict[str, Tensor]:
        """The paper's way: a classifier of generated samples labels the pool."""
        head = self._head()
        features, labels = synthesise(self.spaces, self._vectors, self.random)
        generated = Evidence(features, torch.cat([head(p.float()) for p in features.split(CHUNK)]))
        estimator = self.spaces.config.prior
        return {"prior": estimate_prior(estimator, self._judge(head), generated, labels)}

    def guided(self) -> dict[str, Tensor]:
        """The first assignments, and any estimate of the prior, from `prototypes`."""
        material, guide = self.material, PrototypesConfig(prior=self.spaces.config.prior)
        seen, pool = normalize(material.seen), normalize(material.pool)
        fitted = fit_prototypes(
            guide, seen, material.labels, pool, material.class_vectors, material.prior
        )
        logits = guide.scale * pool @ fitted.prototypes.T + fitted.biases
        assignments = logits[:, -len(fitted.prior) :].softmax(1)
        return {"prior": fitted.prior, "assignments": assignments}

    def reassigned(self) -> dict[str, Tensor]:
        """Assignments moved toward the classifier's. A given prior stays, and balances them."""
        material, estimating = self.material, self.spaces.config.estimates_prior
        logits = self._judge(self._head()).scores
        logits = logits * (SPREAD / logits.std().clamp(min=1e-12))
        if not estimating:
            logits = logits + balance(logits, material.prior)
        assignments = material.assignments.lerp(logits.softmax(1), RENEWAL)
        prior = floored(assignments.mean(0)) if estimating else material.prior
        return {"prior": prior, "assignments": assignments}

    @property
    def _vectors(self) -> Tensor:
        return self.material.class_vectors[-len(self.material.prior) :]

    def _head(self) -> Head:
        """A classifier of the pool's classes, fitted on equally many generated samples of each."""
        examples = synthesise(self.spaces, self._vectors, self.random)
        return fit_head(self.spaces, examples, self._vectors, self.random)

    def _judge(self, head: Head) -> Evidence:
        features = torch.cat([self.spaces.classified(p) for p in self.material.pool.split(CHUNK)])
        return Evidence(features, head(features))
