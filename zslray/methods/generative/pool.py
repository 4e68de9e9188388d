"""The pool as the papers know it: unlabelled samples, and the shares of their classes."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.assignments import Assignments
from zslray.methods.fitting import fit
from zslray.methods.generative.classifier import CHUNK, Head
from zslray.methods.generative.config import AdversarialConfig
from zslray.methods.generative.model import GenerativeModel
from zslray.methods.generative.trainer import Batch, GenerativeTrainer
from zslray.methods.logits import spread_rows
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.transductive import ESTIMATORS, SPARSE, Evidence, estimate_prior


class Pool:
    """`start` and `renew` return new values for tensors of the trainer's state."""

    conditional: ClassVar[bool] = False
    """Whether Du is given a class vector beside each sample."""
    config: AdversarialConfig

    def __init__(self, trainer: GenerativeTrainer[Any]) -> None:
        self.config, self.task, self.random = trainer.config, trainer.task, trainer.random
        self.imitated, self.prior = self.task.pool, self.task.starting_prior(trainer.device)
        """Samples as the task has them, which are of the last `len(prior)` of the classes."""
        self.set_aside = self.prior.new_zeros(0)
        """Each seen class's share of the whole pool, if their samples are not imitated."""
        self.sift()
        self.first = len(trainer.class_vectors) - len(self.prior)
        self.class_vectors = trainer.class_vectors[self.first :]
        self.samples = trainer.seen.new_empty(len(self.imitated), trainer.seen.shape[1])
        """The imitated ones, in the space that is generated."""

    def sift(self) -> None:
        """Ask the pool engine which samples to imitate, and for their classes' shares.

        A generator that imitated a mixed pool's seen samples would blur the unseen classes.
        """
        config, task = self.config, self.task
        sets_aside = config.sift and task.pool_kind == "mixed"
        if not (len(task.pool) and (sets_aside or config.prior == SPARSE)):
            return
        engine = fit(Prototypes, PrototypesConfig(), task, device=self.prior.device)
        model, first = engine.model(), task.pool_classes.start
        assigned = Assignments.of(scores.all[:, first:] for scores in model.stream(task.pool))
        shares = self.prior if task.has_seen_shares else engine.fitted["prior"]
        if sets_aside:
            # The samples from which the engine's own unseen classes learn.
            first = task.schema.seen_count
            tilted = assigned.tilted(first, shares.new_tensor(engine.config.tilt))
            chances = (tilted.weights * (tilted.classes >= first)).sum(1)
            # One at least, so that the same networks exist however the workers round.
            kept = (chances >= chances.max().clamp(max=0.5)).nonzero()[:, 0].cpu().numpy()
            self.imitated, self.set_aside = task.pool.subset(kept), shares[:first]
            self.prior = _normalised(self.prior[first:])
        if config.prior == SPARSE:
            # In so far as the engine is unsure of the samples, equal shares are the better guess.
            sure = assigned.weights[:, 0].mean()
            self.prior = self.prior.lerp(_normalised(shares[-len(self.prior) :]), sure)

    def shares(self) -> Tensor:
        """Of the task's whole pool."""
        return torch.cat([self.set_aside, (1 - self.set_aside.sum()) * self.prior])

    def state(self) -> dict[str, Tensor]:
        return {"prior": self.prior}

    def start(self, trainer: GenerativeTrainer[Any]) -> dict[str, Tensor]:
        """What is known before any training."""
        return {}

    def renew(self, model: GenerativeModel[Any], random: torch.Generator) -> dict[str, Tensor]:
        """Estimate the prior: a classifier of generated samples labels the pool."""
        if self.config.prior not in ESTIMATORS:
            return {}
        head = self.fit_head(model, random)
        features, labels, _ = model.synthesise(self.class_vectors, random)
        # All their scores would be classes × classes, and only bbse needs them.
        if (prior := self.config.prior) == "mlls":
            rows = spread_rows(len(labels), len(self.prior))
            features, labels = features[rows], labels[rows]
        scored = features[:1] if prior in ("counts", "cpe") else features
        generated = Evidence(features, torch.cat([head(p.float()) for p in scored.split(CHUNK)]))
        return {"prior": estimate_prior(prior, self.judge(model, head), generated, labels)}

    def is_ready(self, epoch: int) -> bool:
        """A prior that is still to be estimated would mislead Du."""
        return self.config.prior not in ESTIMATORS or epoch >= self.config.warmup_epochs

    def draw(self, count: int) -> Batch:
        """Samples, and as many class vectors by the prior, which say nothing of those samples."""
        return Batch(self.samples[self.draw_rows(count)], self.draw_classes(count, self.prior))

    def condition(self, class_vectors: Tensor) -> Tensor | None:
        """Du's second input."""
        return class_vectors if self.conditional else None

    def labelled(self, seen: Batch) -> Batch:
        """The VAE's batch, given one of seen samples."""
        return seen

    def draw_rows(self, count: int) -> Tensor:
        random = self.random
        return torch.randint(len(self.samples), (count,), generator=random, device=random.device)

    def draw_classes(self, count: int, shares: Tensor) -> Tensor:
        """Class vectors, drawn by one row of shares or by a row for each."""
        uniform = torch.rand(count, 1, generator=self.random, device=self.random.device)
        return self.class_vectors[(shares.cumsum(-1)[..., :-1] <= uniform).sum(1)]

    def fit_head(self, model: GenerativeModel[Any], random: torch.Generator) -> Head:
        """A classifier of the pool's classes, fitted on equally many generated samples of each."""
        examples = model.synthesise(self.class_vectors, random)
        return model.fit_head(examples, self.class_vectors, random)

    def judge(self, model: GenerativeModel[Any], head: Head) -> Evidence:
        features = torch.cat([model.classified(part) for part in self.samples.split(CHUNK)])
        return Evidence(features, head(features))


def _normalised(shares: Tensor) -> Tensor:
    return normalize(shares + 1e-12, p=1, dim=0)
