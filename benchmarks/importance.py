"""How far each setting moves a method's validation score, over several data sets.

    python -m benchmarks.importance METHOD DATA... [--trials 30] [--set KEY=VALUE]...

Each data set gets its own random settings from the wide ranges below, on three folds in turn. One
least-squares fit then gives every fold a level, every choice an effect, and every range a parabola.
A setting's importance is the span of its effect, in points of `zsl`.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import zslray
from zslray.cli.options import parse_settings
from zslray.experiment.protocol import build_problem
from zslray.experiment.scoring import predict, score
from zslray.methods.fitting import fit
from zslray.methods.registry import find_method

FOLDS = 3
# A list holds choices, and a pair is a logarithmic range.
WIDE: dict[str, dict[str, Any]] = {
    "eszsl": {"feature_ridge": (1e-3, 1e3), "attribute_ridge": (1e-3, 1e3)},
    "prototypes": {
        "shrinkage": (0.03, 30),
        "components": [64, 128, 256, 512],
        "ridge": (0.01, 10),
        "scale": (10, 100),
        "anchor": (0.05, 3),
        "sharing": [0, 0.35, 0.7, 1],
        "tilt": (0.5, 10),
        "prior_weight": (0.03, 1),
        "iterations": [3, 12, 24],
    },
    "bivaegan": {
        "guided": [False, True],
        "guide_weight": [0, 0.5],
        "radius": (1, 30),
        "beta": (0.1, 100),
        "class_gain": (0.05, 2),
        "learning_rate": (5e-4, 5e-3),
        "shrinkage": (0.1, 10),
        "components": [48, 96, 192],
        "jitter": [0, 0.5],
        "synthesis_count": [50, 300, 1000],
    },
}


def drawn(span: Any, random: np.random.Generator) -> Any:
    if isinstance(span, list):
        return span[random.integers(len(span))]
    return float(np.exp(random.uniform(*np.log(span))))


def terms(span: Any, values: Any) -> np.ndarray:
    if isinstance(span, list):
        return np.equal.outer(np.asarray(values), span[1:]).astype(float)
    return np.log(np.asarray(values, float))[:, None] ** [1, 2]


def effects(table: pd.DataFrame, spans: dict[str, Any]) -> pd.DataFrame:
    blocks = [terms(span, table[name]) for name, span in spans.items()]
    levels = pd.get_dummies(table["data"] + table["fold"].astype(str)).to_numpy(float)
    weights = np.linalg.lstsq(np.hstack([*blocks, levels]), table["zsl"])[0]
    parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks]))
    rows = {}
    for (name, span), part in zip(spans.items(), parts, strict=False):
        grid = np.array(span if isinstance(span, list) else np.geomspace(*span, 41))
        effect = terms(span, grid) @ part
        near = grid[effect >= effect.max() - 1]
        rows[name] = [np.ptp(effect), grid[effect.argmax()], near.min(), near.max()]
    columns = ["importance", "best", "within a point, from", "to"]
    found = pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)
    return found.sort_values("importance", ascending=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=WIDE)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--set", action="append", default=[])
    asked = parser.parse_args()
    method, spans = find_method(asked.method), WIDE[asked.method]
    random, rows = np.random.default_rng(0), []
    for name in asked.data:
        dataset = zslray.load_data(name)
        for trial in range(asked.trials):
            settings = {key: drawn(span, random) for key, span in spans.items()}
            config = method.config_type.parse(parse_settings(asked.set) | settings)
            problem = build_problem(dataset, method.features, config, trial, trial % FOLDS)
            model = fit(method, config, problem.task, trial).model()
            zsl = score(predict(model, problem.held_out, problem.held_out_labels))["zsl"]
            rows.append(settings | {"data": name, "fold": trial % FOLDS, "zsl": zsl})
            print(rows[-1], flush=True)
    print(effects(pd.DataFrame(rows), spans).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
