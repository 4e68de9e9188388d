"""A trained attention model, which can also say why it chose a class."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import normalize

from zslray.data.dataset import Floats
from zslray.errors import InputError, unknown
from zslray.methods.composition.attention import Attended, attend, unit_class_vectors
from zslray.methods.composition.config import AttentionConfig
from zslray.methods.explaining import ExplainingModel, Explanation
from zslray.methods.model import Scores

AttentionConfigT = TypeVar("AttentionConfigT", bound=AttentionConfig)


class AttentionModel(ExplainingModel[AttentionConfigT]):
    def forward(self, features: Tensor) -> Scores:
        scores = self._attend(features).scores() @ self.tensors["class_vectors"].T
        return Scores(scores, scores[:, self.schema.unseen])

    def extend(self, class_vectors: Tensor) -> dict[str, Tensor]:
        added = unit_class_vectors(class_vectors, self.config)
        return {"class_vectors": torch.cat([self.tensors["class_vectors"], added])}

    @property
    def class_vectors(self) -> Floats:
        return self.tensors["class_vectors"].cpu().numpy()

    def explain(self, features: ArrayLike, classes: Sequence[str]) -> Explanation:
        regions = self._checked(features)
        if len(classes) != len(regions):
            raise InputError(f"Name one class for each sample: {len(classes)} for {len(regions)}.")
        positions = {name: position for position, name in enumerate(self.schema.classes)}
        for name in classes:
            if name not in positions:
                raise unknown("class", name, positions)
        vectors = self.tensors["class_vectors"]
        lead = vectors[[positions[name] for name in classes]] - vectors.mean(0)
        attended = self._attend(torch.tensor(regions, device=self.device).float())
        contributions, attention = attended.scores() * lead, attended.attention.transpose(1, 2)
        return Explanation(contributions.cpu().numpy(), attention.cpu().numpy())

    def _attend(self, regions: Tensor) -> Attended:
        return attend(normalize(regions, dim=2), self.tensors, self.config)
