"""What a search gains on test, over the defaults of the methods that it searches.

    python -m benchmarks.gains METHOD... --data NAME... [--trials 20 | --time-budget 10m]
                               [--set KEY=VALUE]... [--start KEY=VALUE]...

`--set` holds for the search and the defaults alike. The search starts from `--start`.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

import zslray
from zslray.cli.options import parse_settings
from zslray.runtime.session import ray_session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--data", nargs="+", required=True)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--time-budget")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--start", action="append", default=[])
    asked = parser.parse_args()
    settings, limits = (
        parse_settings(asked.set),
        {"trials": asked.trials, "time_budget": asked.time_budget},
    )
    with ray_session(), TemporaryDirectory() as scratch:
        if recipe := Path(scratch, "start.yaml") if asked.start else None:
            recipe.write_text(yaml.safe_dump(parse_settings(asked.start)))
        for data in asked.data:
            started = time.monotonic()
            study = zslray.tune(asked.methods, data, recipe=recipe, settings=settings, **limits)
            seconds, final = time.monotonic() - started, study.final
            # A search that keeps its start has just tested those defaults.
            kept = {final.method: final} if study.gain == (0, 0, 0) and not recipe else {}
            runs = (
                kept.get(method) or zslray.train(method, data, settings=settings, in_process=True)
                for method in asked.methods
            )
            defaults = ", ".join(f"{run.method} {run.metrics['test/zsl']:.1f}" for run in runs)
            trials = study.trials["number"].nunique()
            found = f"{final.method} {final.metrics['test/zsl']:.1f}"
            print(
                f"{data}: {found} after {trials} trials in {seconds:.0f} s; defaults: {defaults}."
            )
            print(f"  {study.verdict}", flush=True)


if __name__ == "__main__":
    main()
