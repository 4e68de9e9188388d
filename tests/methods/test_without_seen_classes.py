"""A method that knows its classes beforehand still gets probabilities, counts and novelty."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import zslray
from tests.finished_runs import finished_run
from zslray.data.store import save_dataset
from zslray.methods.transductive import TransductiveConfig
from zslray.reports.run import run_tables


class Cosines(zslray.Model):
    def forward(self, features):
        scores = 20 * normalize(features) @ self.tensors["vectors"].T
        return zslray.Scores(scores, scores)

    def extend(self, class_vectors):
        return {"vectors": torch.cat([self.tensors["vectors"], class_vectors])}


class Known(zslray.Trainer):
    """Class vectors that lie among the features."""

    config_type, model_type, recipes = TransductiveConfig, Cosines, {"tiny": {}}

    @classmethod
    def check(cls, schema):
        pass

    def train_round(self, index):
        return {}

    def model(self):
        vectors = self.tensor(self.task.class_vectors)
        return Cosines(self.config, self.task.schema, {"vectors": vectors})

    def state(self):
        return {"nothing": torch.zeros(1)}


def test_it_counts_rejects_and_takes_examples(workspace):
    axes, random = np.eye(8, dtype=np.float32), np.random.default_rng(0)
    truth = np.repeat([0, 1, 7], [60, 30, 4])
    pool = axes[truth] + random.normal(0, 0.05, (94, 8)).astype(np.float32)
    dataset = zslray.Dataset(
        class_names=("a", "b", "c"),
        class_vectors=axes[:3],
        attribute_names=tuple("12345678"),
        unseen_classes=np.arange(3),
        labels=np.full(94, -1),
        splits={"unlabelled": np.arange(94)},
        pooled=pool,
    )
    save_dataset(workspace, "names", dataset)
    with pytest.raises(zslray.InputError, match="has none"):
        finished_run(workspace, data="names")
    record = finished_run(workspace, f"{__name__}:Known", data="names", name="known")
    assert "nothing to calibrate on" in record.outcome().notes[-1]
    assert not run_tables(record)["counts"]["checked"].any()

    counts = zslray.count("known").set_index("class")
    assert counts["count"].tolist() == pytest.approx([60, 30, 0], abs=4)
    rejected = zslray.predict("known", pool, reject=0.001)["class"] == "(none)"
    assert rejected[90:].all()
    assert rejected[:90].mean() < 0.1
    wider = zslray.load_model("known").with_examples(pool[-1:], ["stranger"])
    assert wider.predict(pool[58:93]) == ["a"] * 2 + ["b"] * 30 + ["stranger"] * 3
