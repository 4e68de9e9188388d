"""Choosing a method's defaults on the validation classes of several data sets.

    python -m benchmarks.defaults METHOD DATA... --try KEY=VALUE[,KEY=VALUE]... [--folds 3]

Each candidate changes the defaults. Its score is the mean of `zsl` and of `harmonic` at the best
margin. Each data set is then left out in turn, and gets the candidate that is best on the others.
"""

import argparse
from statistics import fmean
from typing import Any

import pandas as pd

import zslray
from benchmarks.margins import best_harmonic
from zslray.cli.options import parse_settings
from zslray.data.dataset import Dataset
from zslray.experiment.protocol import build_problem
from zslray.experiment.scoring import predict, score
from zslray.methods.fitting import fit
from zslray.methods.registry import find_method


def validated(name: str, settings: dict[str, Any], dataset: Dataset, fold: int) -> float:
    method = find_method(name)
    config = method.config_type.parse(settings)
    problem = build_problem(dataset, method.features, config, 0, fold)
    model = fit(method, config, problem.task).model()
    predictions = predict(model, problem.held_out, problem.held_out_labels)
    return (score(predictions)["zsl"] + best_harmonic(predictions)) / 2


def left_out(table: pd.DataFrame) -> pd.DataFrame:
    """From the scores of candidates by data sets."""
    chosen = {data: table.drop(columns=data).mean(axis=1).idxmax() for data in table}
    gains = {data: table.loc[best, data] - table[data].iloc[0] for data, best in chosen.items()}
    return pd.DataFrame({"chosen on the others": chosen, "gain over the defaults": gains})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("data", nargs="+")
    parser.add_argument("--try", dest="candidates", nargs="+", required=True)
    parser.add_argument("--folds", type=int, default=3)
    asked = parser.parse_args()
    candidates = {"defaults": {}} | {c: parse_settings(c.split(",")) for c in asked.candidates}
    table, folds = pd.DataFrame(index=list(candidates)), range(asked.folds)
    for name in asked.data:
        dataset = zslray.load_data(name)
        table[name] = [
            fmean(validated(asked.method, settings, dataset, fold) for fold in folds)
            for settings in candidates.values()
        ]
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string(), end="\n\n")
    if len(asked.data) > 1:
        print(left_out(table).round(1).to_string())


if __name__ == "__main__":
    main()
