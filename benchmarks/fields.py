"""`label` across fields: what the pool and examples gain, and whether its confidence holds.

    python -m benchmarks.fields FOLDER [--draws 3] [--set KEY=VALUE]... [--choose]

FOLDER holds a JOB.npz for each labelled job: `features` [samples, d], `name_vectors` [classes, d],
`labels` [samples], and the `scale` that turns their cosines into the model's logits.

--choose leaves each job out in turn, takes the settings that are best on the others, and reports
them on the job that was left out.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import zslray
from zslray.calibration.fitting import finished_model
from zslray.calibration.scored_pool import ScoredPool
from zslray.cli.options import parse_settings
from zslray.data.dataset import Floats, Indices, Source, numbered
from zslray.experiment.protocol import build_problem
from zslray.labelling.names.config import NamesConfig
from zslray.labelling.names.trainer import Names
from zslray.methods import examples
from zslray.methods.config import Config
from zslray.methods.model import Model
from zslray.methods.workers import Workers

KINDS = ("all", "skewed", "third", "small")
LESSONS = ("random", "meaningless names", "mistakes")
SMALL = EXAMPLES = 100
MISTAKES = 30
UNTRIED = {*Config.model_fields, "example_weight", "attribute_weight"}
"""Settings that do nothing without examples."""


class Job(NamedTuple):
    features: Floats
    words: Floats
    """At norm 1, as the features are."""
    scale: float
    truth: Indices

    @property
    def plain(self) -> Floats:
        """The probabilities of the model's plain zero-shot use."""
        return torch.tensor(self.scale * self.features @ self.words.T).softmax(1).numpy()


def read_job(path: Path) -> Job:
    stored = np.load(path)
    features, words = (normalize(stored[k].astype("f4")) for k in ("features", "name_vectors"))
    return Job(features, words, float(stored["scale"]), stored["labels"].astype(np.int64))


def draw(job: Job, kind: str, seed: int) -> Job:
    """A folder in a random order, with every class listed.

    `skewed` sizes fall tenfold, `third` lacks two thirds of the classes, `small` has 100 samples.
    """
    random, count = np.random.default_rng(seed), len(job.words)
    ranks, rows = random.permutation(count), random.permutation(len(job.truth))
    labels = pd.Series(job.truth[rows])
    places, sizes = labels.groupby(labels).cumcount(), np.bincount(job.truth)[labels]
    kept = {
        "all": places >= 0,
        "skewed": places < (sizes * 0.1 ** (ranks[labels] / (count - 1))).round().clip(1),
        "third": ranks[labels] < max(2, count // 3),
        "small": labels.index < SMALL,
    }[kind]
    return job._replace(features=job.features[rows[kept]], truth=job.truth[rows[kept]])


def dataset_of(job: Job, shown: Indices) -> zslray.Dataset:
    """The data set that `zslray label` makes, with the rows `shown` as examples."""
    count, (classes, width) = len(job.truth), job.words.shape
    return zslray.Dataset(
        class_names=numbered("class", classes),
        class_vectors=job.words,
        attribute_names=numbered("word", width),
        unseen_classes=np.arange(classes),
        labels=np.concatenate([np.full(count, -1), job.truth[shown]]),
        splits={"unlabelled": np.arange(count)},
        examples=count + np.arange(len(shown)),
        pooled=np.vstack([job.features, job.features[shown]]),
        source=Source(preprocessing={"names": {"scale": job.scale}}),
    )


def label(job: Job, shown: Indices, settings: dict[str, Any], calibrated: bool) -> Model[Any]:
    config = NamesConfig.parse(settings)
    task = build_problem(dataset_of(job, shown), "pooled", config, 0).task
    trainer = Names(config, task, torch.device("cpu"), Workers(), 0)
    trainer.train_round(0)
    return finished_model(trainer, calibrated)[0]


def judge(job: Job, shown: Indices, settings: dict[str, Any], fully: bool) -> dict[str, float]:
    """In percent, over the whole folder, examples included."""
    model, plain = label(job, shown, settings, fully), job.plain
    chances = model.probabilities(job.features)
    right, plainly = chances.argmax(1) == job.truth, plain.argmax(1) == job.truth
    right[shown] = True
    row = {"right": right.mean(), "gain": right.mean() - plainly.mean()}
    if fully:
        counts = ScoredPool.of(model, [job.features], "all", None).counts()
        true = np.bincount(job.truth, minlength=len(counts.count))
        row |= {
            "confidence off": abs(chances.max(1).mean() - right.mean()),
            "plain use off": abs(plain.max(1).mean() - plainly.mean()),
            "intervals hold": ((counts.low <= true) & (true <= counts.high))[true > 0].mean(),
            "miscounted": abs(counts.count - true).sum() / 2 / len(right),
        }
    if fully and len(set(job.truth[shown])) > 1:
        regression = LogisticRegression(C=30, max_iter=500)
        rival = regression.fit(job.features[shown], job.truth[shown]).predict(job.features)
        rival[shown] = job.truth[shown]
        row["over regression"] = right.mean() - np.mean(rival == job.truth)
    return {name: 100 * float(value) for name, value in row.items()}


def case(job: Job, name: str, seed: int) -> tuple[Job, Indices]:
    """A folder of one of the KINDS without examples, or `all` with those of one of the LESSONS."""
    if name in KINDS:
        return draw(job, name, seed), np.arange(0)
    job = draw(job, "all", seed)
    if name == "mistakes":
        return job, np.flatnonzero(job.plain.argmax(1) != job.truth)[:MISTAKES]
    if name == "meaningless names":
        noise = np.random.default_rng(seed).normal(size=job.words.shape).astype("f4")
        job = job._replace(words=normalize(job.words.mean(0) + job.words.std(0) * noise / 4))
    return job, np.arange(min(EXAMPLES, len(job.truth)))


def measure(
    jobs: dict[str, Job], cases: tuple[str, ...], draws: int, settings: dict[str, Any], fully: bool
) -> pd.DataFrame:
    """A row for each job and case, as the mean of the draws."""
    rows = {
        (title, name, seed): judge(*case(job, name, seed), settings, fully)
        for title, job in jobs.items()
        for name in cases
        for seed in range(draws)
    }
    return pd.DataFrame(rows).T.groupby(level=[0, 1], sort=False).mean()


def neighbours(defaults: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {}
    for name, value in defaults.items():
        yield from ({name: type(value)(value * factor)} for factor in (0.5, 2))


def choose(defaults: dict[str, Any], gains: Callable[[dict[str, Any]], pd.Series]) -> None:
    """Among the defaults and each of them halved or doubled."""
    table = pd.DataFrame({str(each or "defaults"): gains(each) for each in neighbours(defaults)})
    means = table.groupby(level=0, sort=False).mean()
    chosen = {job: means.drop(job).mean().idxmax() for job in means.index}
    left_out = pd.DataFrame({job: table.loc[job, best] for job, best in chosen.items()}).T
    show("Gain of each candidate", table.agg(["mean", "min"]).T)
    show("Gain of the job that was left out", left_out.assign(chosen=chosen))
    print(f"Mean {left_out.stack().mean():.2f}, and least {left_out.stack().min():.2f}\n")


def show(title: str, table: pd.DataFrame) -> None:
    print(f"{title}\n{table.round(1).to_string(na_rep='')}\n", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--choose", action="store_true")
    asked = parser.parse_args(arguments)
    jobs = {path.stem: read_job(path) for path in sorted(asked.folder.glob("*.npz"))}
    if len(jobs) <= asked.choose:
        parser.error(f"{asked.folder} holds {len(jobs)} .npz files, which is too few.")
    settings = parse_settings(asked.set)
    warnings.filterwarnings("ignore", "The number of unique classes")
    if not asked.choose:
        table = measure(jobs, KINDS + LESSONS, asked.draws, settings, True)
        for column in table:
            figures = table[column].unstack(sort=False).dropna(axis=1)
            show(column, pd.concat([figures, figures.mean().to_frame("mean").T]))
        return

    def of_pool(changes: dict[str, Any]) -> pd.Series:
        return measure(jobs, KINDS, asked.draws, settings | changes, False)["gain"]

    def of_examples(changes: dict[str, Any]) -> pd.Series:
        with patch.object(examples, "LEARNING", examples.Learning(**changes)):
            return measure(jobs, LESSONS, asked.draws, settings, False)["gain"]

    choose(NamesConfig.parse(settings).model_dump(exclude=UNTRIED), of_pool)
    choose(examples.LEARNING._asdict(), of_examples)


if __name__ == "__main__":
    main()
