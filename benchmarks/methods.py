"""The test scores of every method on one data set, for the table in docs/results.md.

    python -m benchmarks.methods DATA [--seeds 3] [--rows ROW...]

They are the scores of `zslray train`, without its calibration and uploads.
"""

import argparse
from statistics import fmean, stdev

from zslray.experiment.protocol import build_problem
from zslray.experiment.scoring import predict, score
from zslray.methods.fitting import fit
from zslray.methods.registry import find_method
from zslray.workflows.data import load_data

NONE = {"pool": "none"}
ROWS = {
    "eszsl": ("eszsl", None, {}),
    "prototypes-none": ("prototypes", None, NONE),
    "f-translator": ("f-translator", "cub-cpu", {}),
    "f-vaegan-none": ("f-vaegan", "cub-cpu", NONE),
    "tf-vaegan-none": ("tf-vaegan", "cub-cpu", NONE),
    "bivaegan-none": ("bivaegan", "cub-long", NONE),
    "dazle": ("dazle", "cub-cpu", {}),
    "composition": ("composition", "cub-cpu", {}),
    "joint-none": ("joint", None, NONE),
    "f-vaegan": ("f-vaegan", "cub-cpu", {}),
    "tf-vaegan": ("tf-vaegan", "cub-cpu", {}),
    "bivaegan": ("bivaegan", "cub-long", {}),
    "robust": ("bivaegan", "robust", {}),
    "prototypes": ("prototypes", None, {}),
    "joint": ("joint", None, {}),
    "prototypes-mixed": ("prototypes", None, {"pool": "mixed"}),
    "joint-mixed": ("joint", None, {"pool": "mixed"}),
}


def scores(dataset, name, recipe, settings, seed):
    method = find_method(name)
    config = method.config_type.parse({**method.recipes.get(recipe, {}), **settings})
    problem = build_problem(dataset, method.features, config, seed)
    model = fit(method, config, problem.task, seed).model()
    return score(predict(model, problem.held_out, problem.held_out_labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    dataset = load_data(options.data)
    for row in options.rows:
        found = [scores(dataset, *ROWS[row], seed) for seed in range(options.seeds)]
        zsl, harmonic = ([each[key] for each in found] for key in ("zsl", "harmonic"))
        spread = f" ± {stdev(zsl):.1f}" if options.seeds > 1 else ""
        print(f"{row}: zsl {fmean(zsl):.1f}{spread}, harmonic {fmean(harmonic):.1f}", flush=True)


if __name__ == "__main__":
    main()
