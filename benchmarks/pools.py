"""What a pool gains, and how well probabilities, counts and novelty hold, on untidy pools.

    python -m benchmarks.pools DATA... [--development] [--seeds 3] [--kinds KIND...]

DATA names stored data sets with CUB's proportions: 150 seen classes and 50 unseen. Settings are
chosen with --development, which lets seen classes play the unseen ones.
"""

import argparse
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

import zslray
from zslray.calibration.fitting import finished_model
from zslray.cli.options import parse_settings
from zslray.data.dataset import Dataset, Floats, Indices
from zslray.data.splits import places_in_class
from zslray.experiment.protocol import build_problem
from zslray.methods.model import Group, Model
from zslray.methods.registry import find_method
from zslray.methods.workers import Workers

REJECT = 0.05


class Kind(NamedTuple):
    sizes: Floats
    """The pool's samples of each unseen class on the list."""
    seen: int = 150
    labelled: int = 60
    """At most, of each seen class."""
    returning: tuple[int, int] = (0, 0)
    """Seen classes in the pool, and at most how many samples of each."""
    unlisted: int = 0


def falling(present: int, largest: float, smallest: float, listed: int = 50) -> Floats:
    return np.pad(np.geomspace(largest, smallest, present).round(), (0, listed - present))


KINDS = {
    "balanced": Kind(falling(50, 60, 60)),
    "skewed": Kind(falling(50, 60, 6)),
    "half": Kind(falling(25, 60, 60)),
    "fifth": Kind(falling(10, 60, 60)),
    "third-skewed": Kind(falling(17, 60, 6)),
    "mixed": Kind(falling(50, 60, 60), returning=(150, 30)),
    "survey": Kind(falling(15, 40, 8), seen=50, labelled=30, returning=(25, 20)),
    "weekend": Kind(falling(5, 10, 10, listed=45), seen=15, labelled=12, returning=(8, 5)),
    "strangers": Kind(falling(30, 60, 60, listed=40), unlisted=10),
}


class Draw(NamedTuple):
    """Labels are rows of `vectors`; a sample of an unlisted class has −1."""

    train: Floats
    labels: Indices
    pool: Floats
    truth: Indices
    vectors: Floats
    mixed: bool


def draw(data: Dataset, kind: Kind, seed: int, development: bool = False) -> Draw:
    random, count = np.random.default_rng(seed), len(data.class_names)
    seen, unseen = map(random.permutation, (data.seen_classes, data.unseen_classes))
    if development:
        unseen, seen = np.split(seen, [len(unseen)])
    seen, (listed, others) = seen[: kind.seen], np.split(unseen, [len(kind.sizes)])

    # Each class's samples stand in a row: the pool takes from its front, and training follows.
    fifths = np.bincount(data.labels, minlength=count) // 5
    pooled, labelled = np.zeros((2, count))
    returning = seen[: kind.returning[0]]
    pooled[returning] = fifths[returning].clip(max=kind.returning[1])
    pooled[listed], pooled[others[: kind.unlisted]] = kind.sizes, np.inf
    labelled[seen] = kind.labelled
    rows, places = places_in_class(np.arange(len(data.labels)), data.labels, seed)
    of, later = data.labels[rows], places - fifths[data.labels[rows]]
    train = rows[(later >= 0) & (later < labelled[of])]
    pool = random.permutation(rows[places < pooled[of]])

    classes, numbers = np.union1d(seen, listed), np.full(count, -1)
    numbers[classes] = np.arange(len(classes))
    features, labels = np.asarray(data.pooled), numbers[data.labels]
    parts = (features[train], labels[train], features[pool], labels[pool])
    return Draw(*parts, data.class_vectors[classes], len(returning) > 0)


def train(drawn: Draw, method: str, settings: dict[str, Any], calibrated: bool) -> Model[Any]:
    """As a user's arrays go: through `make_dataset`, with the pool's labels left empty."""
    labels = np.concatenate([drawn.labels, np.full(len(drawn.pool), -1)])
    vectors = {str(number): row for number, row in enumerate(drawn.vectors)}
    dataset = zslray.make_dataset(np.vstack([drawn.train, drawn.pool]), labels, vectors)
    kind = find_method(method)
    config = kind.config_type.parse({"pool": "mixed" if drawn.mixed else "unseen"} | settings)
    task = build_problem(dataset, "pooled", config, 0).task
    trainer = kind(config, task, torch.device("cpu"), Workers(), 0)
    for index in range(kind.rounds(config)):
        trainer.train_round(index)
    return finished_model(trainer, calibrated)[0]


def accuracy(model: Model[Any], drawn: Draw) -> float:
    """The mean over the listed classes that are present, in percent."""
    listed = drawn.truth >= 0
    chosen = np.array(model.predict(drawn.pool[listed], _among(drawn)), np.int64)
    return 100 * float(
        pd.Series(chosen == drawn.truth[listed]).groupby(drawn.truth[listed]).mean().mean()
    )


def uncertainty(model: Model[Any], drawn: Draw) -> dict[str, float]:
    """In percent, but for the ratios `width` and `auroc`."""
    among, listed = _among(drawn), drawn.truth >= 0
    if not listed.all():
        table = zslray.predict(model, drawn.pool, among=among, reject=REJECT)
        rejected = 100 * (table["class"] == "(none)")
        return {
            "auroc": roc_auc_score(~listed, table["novelty"]),
            "listed rejected": rejected[listed].mean(),
            "unlisted rejected": rejected[~listed].mean(),
        }
    table, counts = zslray.predict(model, drawn.pool, among=among), zslray.count(model, among=among)
    right = table["class"].astype(int) == drawn.truth
    true = np.bincount(drawn.truth, minlength=len(drawn.vectors))[counts["class"].astype(int)]
    there, true = counts[true > 0], true[true > 0]
    return {
        "right": 100 * right.mean(),
        "confidence": 100 * table["probability"].mean(),
        "held": 100 * ((there["low"] <= true) & (true <= there["high"])).mean(),
        "width": ((there["high"] - there["low"]) / true).median(),
    }


def _among(drawn: Draw) -> Group:
    return "all" if drawn.mixed else "unseen"


def measure(drawn: Draw, method: str, settings: dict[str, Any], parts: Iterable[str]) -> Any:
    row = {}
    if "no-pool" in parts:
        row["no pool"] = accuracy(train(drawn, method, settings | {"pool": "none"}, False), drawn)
    model = train(drawn, method, settings, "uncertainty" in parts)
    row["pool"] = accuracy(model, drawn)
    return row | (uncertainty(model, drawn) if "uncertainty" in parts else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--method", default="prototypes")
    parser.add_argument("--recipe")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--skip", nargs="+", choices=("no-pool", "uncertainty"), default=())
    asked = parser.parse_args()
    recipe = find_method(asked.method).recipes[asked.recipe] if asked.recipe else {}
    settings, parts = (
        {**recipe, **parse_settings(asked.set)},
        {"no-pool", "uncertainty"} - {*asked.skip},
    )
    for name in asked.data:
        data, means = zslray.load_data(name), {}
        for kind in asked.kinds:
            draws = (draw(data, KINDS[kind], s, asked.development) for s in range(asked.seeds))
            means[kind] = pd.DataFrame(
                measure(d, asked.method, settings, parts) for d in draws
            ).mean()
        print(f"{name}\n{pd.DataFrame(means).T.round(2).to_string(na_rep='')}\n", flush=True)


if __name__ == "__main__":
    main()
