"""What the pool engine tells a generator: which samples to imitate, and their classes' shares."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.assignments import Assignments
from zslray.methods.fitting import fit
from zslray.methods.generative.config import AdversarialConfig
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.trainer import Prototypes
from zslray.methods.task import Samples, Task
from zslray.methods.transductive import SPARSE, starting_prior


class Sifted(NamedTuple):
    samples: Samples
    prior: Tensor
    """The shares of the classes that those may belong to."""
    set_aside: Tensor
    """Each seen class's share of the whole pool; empty if nothing was set aside."""

    def whole(self, prior: Tensor) -> Tensor:
        """Shares among `samples` as shares of the whole pool."""
        return torch.cat([self.set_aside, (1 - self.set_aside.sum()) * prior])


def unsifted(task: Task, device: torch.device) -> Sifted:
    return Sifted(task.pool, starting_prior(task, device), torch.zeros(0, device=device))


def sift(task: Task, config: AdversarialConfig, device: torch.device) -> Sifted:
    """A generator that imitated a mixed pool's seen samples would blur the unseen classes."""
    sifted = unsifted(task, device)
    sets_aside = config.sift and task.pool_kind == "mixed"
    if not (len(task.pool) and (sets_aside or config.prior == SPARSE)):
        return sifted
    engine = fit(Prototypes, PrototypesConfig(), task, device=device)
    model, first = engine.model(), task.pool_classes.start
    assigned = Assignments.of(scores.all[:, first:] for scores in model.stream(task.pool))
    shares = sifted.prior if task.has_seen_shares else engine.fitted["prior"]
    if sets_aside:
        # The samples from which the engine's own unseen classes learn.
        first = task.schema.seen_count
        tilted = assigned.tilted(first, shares.new_tensor(engine.config.tilt))
        chances = (tilted.weights * (tilted.classes >= first)).sum(1)
        # One at least, so that the same networks exist however the workers round.
        kept = (chances >= chances.max().clamp(max=0.5)).nonzero()[:, 0].cpu().numpy()
        sifted = Sifted(task.pool.subset(kept), _normalised(sifted.prior[first:]), shares[:first])
    if config.prior != SPARSE:
        return sifted
    # In so far as the engine is unsure of the samples, equal shares are the better guess.
    estimate, sure = _normalised(shares[-len(sifted.prior) :]), assigned.weights[:, 0].mean()
    return sifted._replace(prior=sifted.prior.lerp(estimate, sure))


def _normalised(shares: Tensor) -> Tensor:
    return normalize(shares + 1e-12, p=1, dim=0)
