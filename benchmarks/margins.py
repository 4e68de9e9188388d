"""How far fitted margins fall short of the best ones, in the stored runs of a sweep.

    python -m benchmarks.margins SWEEP

The best margin is picked on the scored samples themselves, so no run could honestly reach it.
"""

import argparse
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from zslray.experiment.groups import resolve
from zslray.experiment.scoring import Predictions, score
from zslray.storage import Workspace


def best_harmonic(predictions: Predictions) -> float:
    thresholds = np.quantile(predictions.lead, np.linspace(0, 1, 201))
    shifted = (replace(predictions, lead=predictions.lead - each) for each in (0, *thresholds))
    return max(score(each)["harmonic"] for each in shifted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    rows = []
    for record in resolve(Workspace.from_environment(), parser.parse_args().sweep).records:
        spec, arrays, outcome = record.spec, record.arrays(), record.outcome()
        stored = {each.name: arrays.get(f"scores.{each.name}") for each in fields(Predictions)}
        predictions = Predictions(**stored | {"seen_count": outcome.model_schema.seen_count})
        gap = best_harmonic(predictions) - score(predictions)["harmonic"]
        rows.append((spec.method, spec.settings["pool"], spec.data, gap))
    gaps = pd.DataFrame(rows, columns=["method", "pool", "data", "gap"])
    table = gaps.pivot_table("gap", ["method", "pool"], "data")
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    main()
