"""Scored samples as the table that users get."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from zslray.calibration.scored_pool import ScoredPool, check_reject
from zslray.data.dataset import Indices
from zslray.data.samples import SKIPPED
from zslray.errors import InputError


def check_request(top: int, reject: float | None) -> None:
    if top < 1:
        raise InputError(f"The number of top classes is 1 or more, not {top}.")
    check_reject(reject)


def prediction_table(
    pool: ScoredPool,
    names: Sequence[Any],
    rows: Sequence[int] | Indices | None = None,
    top: int = 1,
) -> pd.DataFrame:
    """`sample`, `rank`, `class`, `probability` and, if the pool rejects, `novelty`.

    `rows` say which of the `names` the pool's samples have, if not all. The others are SKIPPED.
    """
    rows = np.arange(len(names)) if rows is None else np.asarray(rows, np.int64)
    best = pool.assigned.classes[:, :top].numpy().copy()
    chances = pool.assigned.weights[:, :top].numpy() * (pool.certain < 0)[:, None]
    # The model's further ranks mean nothing once its first choice is overruled.
    listed = np.ones(best.shape, bool)
    listed[pool.rejected | (pool.chosen != best[:, 0]), 1:] = False
    best[:, 0], chances[:, 0] = pool.chosen, pool.chances
    own, rank = listed.nonzero()
    table = pd.DataFrame({"sample": rows[own], "rank": rank + 1})
    table["class"], table["probability"] = pd.Index(pool.classes)[best[listed]], chances[listed]
    if pool.reject is not None:
        table["novelty"] = pool.novelty[own]
    if len(skipped := np.setdiff1d(np.arange(len(names)), rows)):
        cells = dict.fromkeys(table, 0.0) | {"sample": skipped, "rank": 1, "class": SKIPPED}
        table = pd.concat([table, pd.DataFrame(cells)])
        table = table.sort_values("sample", kind="stable", ignore_index=True)
    return table.assign(sample=pd.Index(names)[table["sample"]])
