"""A finished run's tables and figures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from zslray.experiment.record import RunRecord
from zslray.reports import accuracy, attention, embeddings, priors
from zslray.reports.canvas import save
from zslray.reports.counts import stored_counts
from zslray.reports.tables import write_table

CHARTS = {
    "generated": embeddings.generated_chart,
    "pretuning": embeddings.pretuning_chart,
    "attention": attention.attention_chart,
    "composed": attention.composition_chart,
}
"""Each is drawn from the arrays that a run stored as `NAME.PART`."""


def run_artifacts(record: RunRecord, directory: Path) -> None:
    """Write `tables/*.csv` and, unless the run is a trial, `figures/*.png`."""
    for name, table in run_tables(record).items():
        write_table(table, directory / "tables" / f"{name}.csv")
    if not record.spec.is_trial:
        save_figures(record, directory / "figures")


def save_figures(record: RunRecord, directory: Path) -> None:
    for name, figure in run_figures(record):
        save(figure, directory / f"{name}.png")


def run_tables(record: RunRecord) -> dict[str, pd.DataFrame]:
    """By name; none unless the run has finished."""
    outcome = record.outcome()
    if outcome is None or outcome.model_schema is None:
        return {}
    names, seen_count = outcome.model_schema.classes, outcome.model_schema.seen_count
    tables, arrays, counts = {}, record.arrays(), stored_counts(record)
    labels, zsl, chosen = (arrays[f"scores.{name}"] for name in ("labels", "zsl", "generalised"))
    if len(labels):
        tables["accuracy"] = accuracy.accuracy_table(names, seen_count, labels, zsl, chosen)
        tables["confusion-all"] = accuracy.confusion_table(names, labels, chosen)
    if (unseen := labels >= seen_count).any():
        tables["confusion-unseen"] = accuracy.confusion_table(names, labels[unseen], zsl[unseen])
    if outcome.prior is not None:
        tables["prior"] = priors.prior_table(outcome.prior, outcome.true_prior, counts)
        tables["prior-by-round"] = priors.prior_history(record.rounds())
    if counts is not None:
        tables["counts"] = counts
        if not outcome.counts_checked:
            counts["checked"] = False
        if outcome.true_prior is not None:
            shares = counts["class"].map(outcome.true_prior)
            counts["true_count"] = (shares * counts["count"].sum()).round().astype(int)
    return tables


def run_figures(record: RunRecord) -> Iterator[tuple[str, Figure]]:
    """By name, each drawn when it is asked for."""
    outcome = record.outcome()
    if outcome is None or (schema := outcome.model_schema) is None:
        return
    unseen = partial(accuracy.confusion_chart, names=schema.classes[schema.unseen])
    every = partial(accuracy.confusion_chart, names=schema.classes)
    of_tables: dict[str, Callable[[pd.DataFrame], Figure]] = {
        "accuracy": accuracy.accuracy_chart,
        "confusion-unseen": partial(unseen, title="Confusion among unseen classes"),
        "confusion-all": partial(every, title="Confusion among all classes, the seen ones first"),
        "prior": priors.prior_chart,
        "prior-by-round": priors.history_chart,
        "counts": priors.count_chart,
    }
    tables, arrays = run_tables(record), record.arrays()
    yield from ((name, draw(tables[name])) for name, draw in of_tables.items() if name in tables)
    for name, chart in CHARTS.items():
        parts = (key.partition(".") for key in arrays)
        if own := {part: arrays[f"{name}.{part}"] for first, _, part in parts if first == name}:
            yield name, chart(own, schema)
