"""A run's answers beside its user's labels, and the scores that they give. All are in percent."""

from collections.abc import Mapping
from hashlib import sha256
from io import BytesIO
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pyarrow import ArrowException
from scipy.special import ndtri

from zslray.data.dataset import Floats
from zslray.storage import Folder, Format
from zslray.storage.formats import MANIFEST

FIELDS = {"notes": list, "precision": float, "metrics": dict, "table": str}
TRUTH = Format(
    "scoring", 2, FIELDS, {1: lambda manifest, _: manifest.update(table="samples.parquet")}
)
FOLDER = "truth"
METRICS = ("truth/accuracy", "truth/per_class", "truth/calibration_error")
PRECISIONS = (0.8, 0.9, 0.95, 0.99)
BINS, DRAWS = 10, 1000


class Truth(NamedTuple):
    """A run keeps the last labels that it was scored against."""

    samples: pd.DataFrame
    """`sample`, its content's `digest`, the true `class`, `predicted` and its `probability`."""
    precision: float
    """The share of right answers for which a threshold is wanted."""
    notes: list[str]

    def write(self, run: Folder) -> None:
        """The earlier scoring stays whole until the manifest names the new table."""
        folder, content = run / FOLDER, self.samples.to_parquet(index=False)
        folder.write(table := f"samples-{sha256(content).hexdigest()[:16]}.parquet", content)
        metrics = dict(zip(METRICS, scores(self.samples)[0].tolist(), strict=True))
        about = {"notes": self.notes, "precision": self.precision, "metrics": metrics}
        TRUTH.write(folder, about | {"table": table})
        for name in set(folder.names()) - {MANIFEST, table}:
            folder.delete(name)

    @classmethod
    def read(cls, run: Folder) -> Self | None:
        if not (manifest := summary(run)):
            return None
        try:
            samples = pd.read_parquet(BytesIO((run / FOLDER).read(manifest["table"])))
        except (FileNotFoundError, ArrowException):
            raise TRUTH.damaged(run / FOLDER, manifest["table"]) from None
        return cls(samples, manifest["precision"], manifest["notes"])

    def tables(self) -> dict[str, pd.DataFrame]:
        samples = self.samples
        wrong = samples[samples["class"] != samples["predicted"]]
        confusions = wrong.groupby(["class", "predicted"]).size().rename("samples").reset_index()
        return {
            "truth-scores": score_table(samples),
            "truth-classes": class_table(samples),
            "truth-confusions": confusions.sort_values(
                "samples", ascending=False, kind="stable", ignore_index=True
            ),
            "truth-thresholds": threshold_table(samples, sorted({*PRECISIONS, self.precision})),
            "truth-samples": samples,
        }


def summary(run: Folder) -> Mapping[str, Any]:
    """The `metrics` and `notes`, or nothing if the run was never scored so."""
    return TRUTH.read(run / FOLDER) if TRUTH.exists(run / FOLDER) else {}


def scores(samples: pd.DataFrame, draws: int = 0) -> Floats:
    """[1 + draws, METRICS] of the samples, and of bootstrap draws, which tables of one size share.

    The calibration error is the gap between probability and accuracy, as a mean over ten bins.
    A rejected sample has no probability, and is no part of it.
    """
    right, sure = _right(samples).to_numpy(float), samples["probability"].to_numpy(float)
    classes, bins = pd.factorize(samples["class"])[0], np.minimum(sure * BINS, BINS - 1).astype(int)
    random, count, rows = np.random.default_rng(0), len(right), []
    for draw in range(1 + draws):
        chosen = random.integers(count, size=count) if draw else np.arange(count)
        weights = np.bincount(chosen, minlength=count)
        sizes, found = (np.bincount(classes, weights * each) for each in (1, right))
        judged = weights * (sure > 0)
        error = abs(np.bincount(bins, judged * (sure - right))).sum() / max(1, judged.sum())
        rows.append([weights @ right / count, (found[sizes > 0] / sizes[sizes > 0]).mean(), error])
    return np.multiply(100, rows)


def score_table(samples: pd.DataFrame) -> pd.DataFrame:
    """With 95% intervals: Wilson's for the accuracy, and the bootstrap's spread for the others."""
    drawn = scores(samples, DRAWS)
    value, reach = drawn[0], ndtri(0.975) * drawn[1:].std(0)
    low, high = (value - reach).clip(0), (value + reach).clip(max=100)
    low[0], high[0] = wilson(_right(samples).sum(), len(samples))
    # A bootstrap sees no doubt where every answer is right, or none is.
    low[1] = min(low[1], value[1] - (value[0] - low[0])).clip(0)
    high[1] = max(high[1], value[1] + (high[0] - value[0])).clip(max=100)
    return pd.DataFrame({"metric": METRICS, "value": value, "low": low, "high": high})


def class_table(samples: pd.DataFrame) -> pd.DataFrame:
    """Precision and recall with their intervals, the commonest class first."""
    sizes = {
        "samples": samples["class"].value_counts(),
        "given": samples["predicted"].value_counts(),
    }
    sizes["right"] = samples["class"][_right(samples)].value_counts()
    table = pd.DataFrame(sizes).fillna(0).astype(int).sort_index()
    for name, among in (("precision", table["given"]), ("recall", table["samples"])):
        table[name] = 100 * table["right"] / among.where(among > 0)
        table[f"{name}_low"], table[f"{name}_high"] = wilson(table["right"], among.where(among > 0))
    return table.sort_values("samples", ascending=False, kind="stable").reset_index(names="class")


def threshold_table(samples: pd.DataFrame, precisions: list[float]) -> pd.DataFrame:
    """The least probability from which on the answers reach each precision; NaN if none does."""
    answered = samples[samples["probability"] > 0]
    totals = _right(answered).groupby(answered["probability"]).agg(["sum", "size"])[::-1].cumsum()
    rows = []
    for wanted in precisions:
        row = dict.fromkeys(["threshold", "kept", "precision", "low", "high"], np.nan)
        if len(enough := totals[totals["sum"] >= wanted * totals["size"] - 1e-9]):
            right, size = enough.iloc[-1]
            shares = 100 * size / len(samples), 100 * right / size, *wilson(right, size)
            row = dict(zip(row, (enough.index[-1], *shares), strict=True))
        rows.append({"wanted": round(100 * wanted, 6)} | row)
    return pd.DataFrame(rows)


def wilson(right: Any, count: Any) -> tuple[Any, Any]:
    square = ndtri(0.975) ** 2
    reach = (square * (right * (count - right) / count + square / 4)) ** 0.5
    low, high = ((right + square / 2 + sign * reach) / (count + square) for sign in (-1, 1))
    return np.clip(100 * low, 0, 100), np.clip(100 * high, 0, 100)


def _right(samples: pd.DataFrame) -> pd.Series:
    return samples["class"] == samples["predicted"]
