"""Stage 2 the obvious way: what the fast form is tested against and timed against.

It is float32 throughout, builds every dense feature, and loops over the targets.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from zslray.methods.composition.pursuit import TOLERANCE
from zslray.methods.composition.trainer import Composition


def plain_pursuit(target: Tensor, vectors: Tensor, k: int) -> tuple[list[int], Tensor]:
    """Algorithm 1, line by line: the vectors picked for one target, and their weights."""
    target, vectors = target.double(), vectors.double()
    lengths = vectors.norm(dim=1)
    picked: list[int] = []
    residual, outside, weights = target, vectors, target[:0]
    for _ in range(k):
        independent = outside.square().sum(1) > TOLERANCE * lengths.square()
        gain = torch.where(independent, vectors @ residual / lengths, 0)
        if picked and gain.max() <= TOLERANCE * target.norm():
            break
        picked.append(int(gain.argmax()))
        inverse = torch.linalg.pinv(vectors[picked])
        weights = (target @ inverse).clamp(min=0)
        residual = target - weights @ vectors[picked]
        outside = vectors - vectors @ inverse @ vectors[picked]
    return picked, weights.float()


def dense_features(regions: Tensor, embeddings: Tensor, attention_map: Tensor) -> Tensor:
    """h, [n, attributes, d]."""
    attention = torch.einsum("ad,nrd->nar", embeddings @ attention_map, regions).softmax(2)
    return attention @ regions


class PlainComposition(Composition):
    """Draws the same random numbers as the fast trainer, so it takes the same steps."""

    def set_up(self) -> None:
        super().set_up()
        self.optimiser = torch.optim.RMSprop(
            [self.weights["embeddings"], self.weights["score_map"]],
            self.config.learning_rate,
            weight_decay=self.config.weight_decay,
        )

    def composition_step(self) -> None:
        config, weights, vectors = self.config, self.weights, self.class_vectors
        real = dense_features(
            self.regions, weights["embeddings"], weights["attention_map"].detach()
        )
        detectors = weights["embeddings"] @ weights["score_map"]

        def logits(dense: Tensor) -> Tensor:
            return torch.einsum("ad,nad->na", detectors, dense) @ vectors.T + self.margins

        targets = self.draw_targets(len(self.labels), self.random)
        shape = (len(targets), config.candidates, vectors.shape[1])
        draws = torch.rand(shape, generator=self.random, device=self.device)
        attributes = torch.arange(vectors.shape[1], device=self.device)
        composed = []
        with torch.no_grad():
            for target, uniform in zip(targets, draws, strict=True):
                related = torch.arange(len(self.labels), device=self.device)
                if config.k:
                    related = related[
                        plain_pursuit(vectors[target], vectors[self.labels], config.k)[0]
                    ]
                likeness = config.temperature * vectors[self.labels[related]] @ vectors[target]
                prior, order = likeness.softmax(0).sort(descending=True)
                slots = torch.bucketize(uniform, prior.cumsum(0)[:-1], right=True)
                candidates = real[related[order][slots], attributes]
                fit = logits(candidates).log_softmax(1)[:, target] + prior.log()[slots].sum(1)
                composed.append(candidates[fit.argmax()].clone())

        loss = cross_entropy(logits(real), self.labels)
        loss = loss + cross_entropy(logits(torch.stack(composed)), targets)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
