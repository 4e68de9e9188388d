"""A model's answers as the tables that users get: predictions, and counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from zslray.calibration.scored_pool import Labelling
from zslray.data.dataset import Indices
from zslray.data.samples import NONE, SKIPPED
from zslray.errors import InputError
from zslray.methods.model import UNCALIBRATED, Among, Model, assess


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


def labelled_rows(labelling: Labelling, rows: Indices, samples: ArrayLike) -> pd.DataFrame:
    """Some rows' best classes, in the columns of `prediction_table`."""
    chosen = pd.Index(labelling.classes)[labelling.chosen[rows]]
    table = pd.DataFrame({"sample": samples, "rank": 1, "class": chosen})
    table["probability"] = labelling.chances[rows]
    if labelling.reject is not None:
        table["novelty"] = labelling.novelty[rows]
    return table


def as_answered(table: pd.DataFrame, labelling: Labelling, samples: Sequence[int]) -> pd.DataFrame:
    """A model gives samples that it can't tell apart one class. A person may not have."""
    best, answered = table[table["rank"] == 1], labelling.answers >= 0
    differs = best["class"].to_numpy() != pd.Index(labelling.classes)[labelling.chosen]
    if not len(rows := np.flatnonzero(answered & differs)):
        return table
    own = labelled_rows(labelling, rows, np.take(samples, rows))
    return pd.concat([table[~table["sample"].isin(own["sample"])], own])


def labelling_notes(labelling: Labelling) -> list[str]:
    if (labelling.answers >= 0).all():
        return ["A person has answered every sample, so the counts are exact."]
    if labelling.audit is None:
        return ["No audit has checked these counts, so their ranges may be too narrow."]
    size = len(labelling.audit.true)
    return [
        f"The accuracy and the counts rest on {size:,} random answers. Ranges are 90% intervals."
    ]
