"""A finished run's tables and figures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from zslray.experiment.record import RunRecord
from zslray.methods.schema import Schema
from zslray.reports.accuracy import accuracy_chart, accuracy_table, confusion_chart, confusion_table
from zslray.reports.attention import attention_chart, composition_chart
from zslray.reports.canvas import save
from zslray.reports.counts import stored_counts
from zslray.reports.embeddings import Arrays, generated_chart, pretuning_chart
from zslray.reports.priors import (
    count_chart,
    history_chart,
    prior_chart,
    prior_history,
    prior_table,
)
from zslray.reports.tables import write_table

CHARTS = {
    "generated": generated_chart,
    "pretuning": pretuning_chart,
    "attention": attention_chart,
    "composed": composition_chart,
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
    schema, arrays = outcome.model_schema, record.arrays()
    tables, table = _score_tables(schema, arrays), stored_counts(record)
    if outcome.prior is not None:
        tables["prior"] = prior_table(outcome.prior, outcome.true_prior, table)
        priors = {entry.number: entry.prior for entry in record.rounds() if entry.prior}
        tables["prior-by-round"] = prior_history(priors)
    if table is not None:
        tables["counts"] = table
        if not outcome.counts_checked:
            table["checked"] = False
        if outcome.true_prior is not None:
            shares = table["class"].map(outcome.true_prior)
            table["true_count"] = (shares * table["count"].sum()).round().astype(int)
    return tables


def run_figures(record: RunRecord) -> Iterator[tuple[str, Figure]]:
    """By name, each drawn when it is asked for."""
    outcome = record.outcome()
    if outcome is None or (schema := outcome.model_schema) is None:
        return
    unseen = partial(confusion_chart, names=schema.classes[schema.unseen])
    every = partial(confusion_chart, names=schema.classes)
    of_tables: dict[str, Callable[[pd.DataFrame], Figure]] = {
        "accuracy": accuracy_chart,
        "confusion-unseen": partial(unseen, title="Confusion among unseen classes"),
        "confusion-all": partial(every, title="Confusion among all classes, the seen ones first"),
        "prior": prior_chart,
        "prior-by-round": history_chart,
        "counts": count_chart,
    }
    tables, arrays = run_tables(record), record.arrays()
    yield from ((name, draw(tables[name])) for name, draw in of_tables.items() if name in tables)
    for name, chart in CHARTS.items():
        parts = (key.partition(".") for key in arrays)
        if own := {part: arrays[f"{name}.{part}"] for first, _, part in parts if first == name}:
            yield name, chart(own, schema)


def _score_tables(schema: Schema, arrays: Arrays) -> dict[str, pd.DataFrame]:
    labels, zsl, chosen = (arrays[f"scores.{name}"] for name in ("labels", "zsl", "generalised"))
    unseen, tables = labels >= schema.seen_count, {}
    if len(labels):
        tables["accuracy"] = accuracy_table(schema.classes, schema.seen_count, labels, zsl, chosen)
        tables["confusion-all"] = confusion_table(schema.classes, labels, chosen)
    if unseen.any():
        tables["confusion-unseen"] = confusion_table(schema.classes, labels[unseen], zsl[unseen])
    return tables
