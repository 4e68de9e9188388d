"""`joint`: composition's attribute scores and the pooled features, refined together on the pool."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from zslray.methods.composition.attention import AttentionModel, attend
from zslray.methods.composition.batches import CACHED_CHUNK
from zslray.methods.composition.config import COMPOSITION_RECIPES, CompositionConfig, Share
from zslray.methods.composition.trainer import Composition
from zslray.methods.config import Recipes
from zslray.methods.model import Scores, margins
from zslray.methods.prototypes.anchors import Anchors
from zslray.methods.prototypes.config import PrototypesConfig
from zslray.methods.prototypes.fitting import PrototypeHead, fit_prototypes
from zslray.methods.prototypes.trainer import PrototypesModel, seen_loss
from zslray.methods.task import Samples, slices
from zslray.methods.whitening import centred, fit_whitening, whiten, whitened_width

_CPU = COMPOSITION_RECIPES["cub-cpu"]


def _as_on_a_cpu(name: str) -> Any:
    """A setting of composition, whose default here is that of the recipe `cub-cpu`."""
    return Field(_CPU[name], description=CompositionConfig.model_fields[name].description)


class JointConfig(CompositionConfig, PrototypesConfig):
    before_added: ClassVar[dict[str, Any]] = {}

    composition_margin: float = 1.0
    """Composition's own margin, in its stage 2 and in its logits."""
    components: NonNegativeInt = _CPU["components"]
    """Principal components kept of the whitened regions and of the pooled ones; 0 keeps all."""
    dropout: Share = _as_on_a_cpu("dropout")
    learning_rate: PositiveFloat = _as_on_a_cpu("learning_rate")
    stage1_steps: PositiveInt = _as_on_a_cpu("stage1_steps")
    stage2_steps: NonNegativeInt = _as_on_a_cpu("stage2_steps")
    candidates: PositiveInt = _as_on_a_cpu("candidates")
    score_components: NonNegativeInt = 128
    """Principal components kept of the whitened attribute scores; 0 keeps all."""
    score_weight: NonNegativeFloat = 0.5
    """The length of those in the joined features, against 1 for the pooled regions."""
    logit_weight: NonNegativeFloat = 0.25
    """The part of composition's logits that is added at each assignment, and at prediction."""


class Views(NamedTuple):
    """The two descriptions of some samples."""

    pooled: Tensor
    """[n, d] the regions' mean, weighted by the attention that all attributes give them."""
    scores: Tensor
    """[n, attributes] composition's e."""

    @classmethod
    def of(cls, regions: Tensor, weights: Mapping[str, Tensor], config: JointConfig) -> "Views":
        attended = attend(regions, weights, config)
        # At norm 1 the background would count as much as the object in a plain mean.
        pooled = attended.attention.mean(2)[:, None] @ regions
        return cls(pooled[:, 0], attended.scores())

    def joined(self, tensors: Mapping[str, Tensor], config: JointConfig) -> Tensor:
        """Both, whitened, side by side at norm 1."""
        pooled, scores = (
            whiten(view, tensors[f"{name}.centre"], tensors[f"{name}.projection"])
            for name, view in self._asdict().items()
        )
        return normalize(torch.cat([pooled, config.score_weight * scores], 1))

    def logits(self, class_vectors: Tensor, seen_count: int, config: JointConfig) -> Tensor:
        """Composition's, with its margin, at their weight."""
        logits = self.scores @ class_vectors.T + config.composition_margin
        logits[:, :seen_count] -= 2 * config.composition_margin
        return config.logit_weight * logits


class JointModel(AttentionModel[JointConfig]):
    def forward(self, features: Tensor) -> Scores:
        config, tensors = self.config, self.tensors
        views = Views.of(normalize(features, dim=2), tensors, config)
        scores = PrototypeHead.among(tensors).logits(views.joined(tensors, config), config.scale)
        scores += views.logits(tensors["class_vectors"], self.schema.seen_count, config)
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        placed = PrototypesModel(self.config, self.schema, self.tensors).extend(class_vectors)
        return super().extend(class_vectors) | placed


class Joint(Composition):
    """Composition's attribute scores and the pooled features, refined together on the pool."""

    config: JointConfig
    config_type = JointConfig
    model_type = JointModel
    recipes: ClassVar[Recipes] = {
        "demo": {**COMPOSITION_RECIPES["demo"], "components": 0},
        "tiny": {**COMPOSITION_RECIPES["tiny"], "components": 0, "iterations": 3},
    }
    late_settings = frozenset(
        (PrototypesConfig.model_fields.keys() - CompositionConfig.model_fields.keys())
        | {"margin", "score_components", "score_weight", "logit_weight"}
    )
    uses_examples = True

    def set_up(self) -> None:
        super().set_up()
        config, task, device = self.config, self.task, self.device
        self.margins = margins(config.composition_margin, task.schema, device)
        attributes, width = task.class_vectors.shape[1], task.schema.feature_shape[1]
        kept = whitened_width(attributes, config.score_components)
        shapes = {
            "pooled.centre": (width,),
            "pooled.projection": (width, self.width),
            "scores.centre": (attributes,),
            "scores.projection": (attributes, kept),
        }
        # Zero until the last round, which leaves an earlier model with composition's logits alone.
        self.fitted = {name: torch.zeros(size, device=device) for name, size in shapes.items()}
        self.fitted |= PrototypeHead.zeros(self.class_vectors, self.width + kept).named()
        self.fitted["prior"] = task.starting_prior(device)
        self.class_centre = normalize(self.tensor(task.class_vectors[task.schema.seen])).mean(0)

    @classmethod
    def shared_rounds(cls, config: CompositionConfig) -> int:
        return Composition.rounds(config)

    @classmethod
    def rounds(cls, config: CompositionConfig) -> int:
        return Composition.rounds(config) + 1

    def train_round(self, index: int) -> dict[str, float]:
        if index < Composition.rounds(self.config):
            return super().train_round(index)
        return self.refine(self.views(self.task.train), self.views(self.task.pool))

    @torch.no_grad()
    def views(self, samples: Samples) -> Views:
        weights, parts = self.weights | self.fixed, []
        for rows in slices(max(1, len(samples)), CACHED_CHUNK):
            parts.append(Views.of(self.tensor(samples[rows]).float(), weights, self.config))
        return Views(*map(torch.cat, zip(*parts, strict=True)))

    def refine(self, seen: Views, pool: Views) -> dict[str, float]:
        """Fit `prototypes` to the joined views, with composition's logits at every assignment."""
        config, task, labels = self.config, self.task, self.tensor(self.task.labels)
        fitted = {}
        for name, kept in (("pooled", config.components), ("scores", config.score_components)):
            fitted[f"{name}.centre"], fitted[f"{name}.projection"] = fit_whitening(
                getattr(seen, name), labels, getattr(pool, name).split(4096), config.shrinkage, kept
            )
        joined = seen.joined(fitted, config)
        vectors = centred(self.tensor(task.class_vectors), self.class_centre)
        anchors = Anchors(joined, labels, vectors, config.ridge)
        if len(task.examples):
            examples = self.views(task.examples).joined(fitted, config)
            anchors.add_examples(examples, self.tensor(task.example_labels), config.example_weight)

        def base(rows: slice) -> Tensor:
            views = Views(*(view[rows] for view in pool))
            logits = views.logits(self.class_vectors, task.schema.seen_count, config)
            return logits[:, task.pool_classes]

        head, priors = fit_prototypes(config, task, anchors, pool.joined(fitted, config), base)
        self.agree_on(fitted | head.named() | {"prior": priors[-1]})
        return seen_loss(head, joined, labels, config.scale)

    def prior(self) -> Tensor | None:
        return self.fitted["prior"] if len(self.task.pool) else None

    def state(self) -> dict[str, Tensor]:
        return super().state() | self.fitted | {"class_centre": self.class_centre}

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        # A shared stage holds only placeholders of these, in the shapes of another trial.
        unfitted = "prototypes" in saved and not saved["prototypes"].any()
        super().restore({k: v for k, v in saved.items() if not (unfitted and k in self.fitted)})
