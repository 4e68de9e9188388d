"""A model's answers as the tables that users get: predictions, and counts."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from zslray.data.samples.examples import NONE, SKIPPED
from zslray.errors import InputError
from zslray.methods.assignments import Assignments
from zslray.methods.model import UNCALIBRATED, Among, Model, assess, candidates
from zslray.uncertainty.calibrated import calibration_of
from zslray.uncertainty.counts import USUAL_ERRORS, Counts, Sums, count_classes, sums_of, tally


def check_request(top: int, reject: float | None) -> None:
    if top < 1:
        raise InputError(f"The number of top classes is 1 or more, not {top}.")
    if reject is not None and not 0 <= reject < 1:
        raise InputError(f"reject is a share from 0 to below 1, such as 0.05, not {reject}.")


def check_rejects(model: Model[Any]) -> None:
    if model.calibration is None:
        raise InputError(f"Rejecting needs a calibrated model. {UNCALIBRATED}")


def prediction_table(
    model: Model[Any],
    features: ArrayLike,
    samples: Sequence[Any],
    among: Among,
    top: int,
    reject: float | None,
) -> pd.DataFrame:
    """`sample`, `rank`, `class`, `probability` and, with `reject`, `novelty`."""
    check_request(top, reject)
    classes = model.classes(among)
    if reject is not None:
        check_rejects(model)
    parts = [(*_top(batch[0], top), batch.novelty) for batch in assess(model, features, among)]
    if not parts:
        raise InputError("There are no samples to classify.")
    chances, best, novelty = (torch.cat(each).numpy() for each in zip(*parts, strict=True))
    table = pd.DataFrame(
        {
            "sample": pd.Index(samples).repeat(best.shape[1]),
            "rank": np.tile(np.arange(1, best.shape[1] + 1), len(best)),
            "class": pd.Index(classes)[best.ravel()],
            "probability": chances.ravel(),
        }
    )
    if reject is None:
        return table
    table["novelty"] = novelty.repeat(best.shape[1])
    rejected = table["novelty"] > 1 - reject
    table.loc[rejected, ["class", "probability"]] = NONE, 0.0
    return table[~rejected | (table["rank"] == 1)].reset_index(drop=True)


def every_row(
    tables: Sequence[pd.DataFrame], names: Sequence[Any], reject: float | None
) -> pd.DataFrame:
    """Tables whose samples are positions in `names`, as one. Those that it lacks are SKIPPED."""
    given = np.concatenate([np.empty(0, int), *(table["sample"] for table in tables)])
    if len(rows := np.setdiff1d(np.arange(len(names)), given)):
        cells = {"sample": rows, "rank": 1, "class": SKIPPED, "probability": 0.0}
        tables = [*tables, pd.DataFrame(cells | ({} if reject is None else {"novelty": 0.0}))]
    table = pd.concat(tables).sort_values("sample", kind="stable", ignore_index=True)
    return table.assign(sample=pd.Index(names)[table["sample"]])


def _top(chances: torch.Tensor, top: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Ties fall as they do when a run is scored: to the first class."""
    if top == 1:
        return tuple(chances.max(1, keepdim=True))  # type: ignore[return-value]
    ordered = chances.sort(dim=1, descending=True, stable=True)
    return ordered.values[:, :top].clone(), ordered.indices[:, :top].clone()


def count_batches(model: Model[Any], batches: Iterable[ArrayLike], among: Among) -> Counts:
    """The counts of the candidate classes in all the batches together."""
    return counts_of_sums(model, count_sums(model, batches, among), among)


def count_sums(model: Model[Any], batches: Iterable[ArrayLike], among: Among) -> Sums:
    """What counts are made from. Those of several sets of samples add up."""
    parts = (part for batch in batches for part in assess(model, batch, among))
    return sum(sums_of(Assignments.of([part.probabilities.log().float()])) for part in parts)


def counts_of_sums(model: Model[Any], sums: Sums, among: Among) -> Counts:
    group, columns = candidates(model.schema, among)
    shares, errors = torch.ones(len(columns)), torch.tensor(USUAL_ERRORS)
    if calibration := calibration_of(model):
        lessons = getattr(calibration, group)
        shares, errors = lessons.shares[columns] + 1e-9, lessons.errors
    return count_classes(tally(sums, shares / shares.sum()), errors)


def count_table(classes: Sequence[str], counts: Counts) -> pd.DataFrame:
    """`class`, `count`, `low`, `high` and `present`, the commonest class first."""
    table = pd.DataFrame({"class": classes, **counts._asdict()})
    return table.sort_values(["count", "present"], ascending=False, ignore_index=True)
