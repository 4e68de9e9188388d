"""What a search costs, against the same trials through the plain libraries.

    python -m benchmarks.search [--trials 20 300] [--data digit-sets]

Each way is a process of its own, with an empty MLflow store, and is timed from start to exit. All
draw `eszsl`'s built-in space with TPE, fit the margin, and log to MLflow. zslray alone also keeps
records, confirms its winner, and trains, calibrates, tests and draws a final run.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zslray


def scores(settings: dict[str, Any], data: str) -> dict[str, float]:
    from zslray.calibration.fitting import finished_model
    from zslray.experiment.protocol import build_problem
    from zslray.experiment.scoring import predict, score
    from zslray.methods.eszsl import ESZSL, ESZSLConfig
    from zslray.methods.fitting import fit

    config = ESZSLConfig.parse(settings)
    problem = build_problem(zslray.load_data(data), "pooled", config, 0, 0)
    model = finished_model(fit(ESZSL, config, problem.task), False).model
    return score(predict(model, problem.held_out, problem.held_out_labels))


def space() -> Any:
    from zslray.workflows.spaces import open_space, read_space

    return open_space(read_space("eszsl", None), {})


def through_zslray(trials: int, data: str, store: str) -> None:
    os.environ["MLFLOW_TRACKING_URI"] = store
    zslray.tune("eszsl", data, trials=trials)


def through_tune(trials: int, data: str, store: str) -> None:
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    from zslray.runtime.session import ray_session

    # Ray as zslray starts it, which contacts nothing outside this machine.
    with ray_session(), TemporaryDirectory() as scratch:
        logger = MLflowLoggerCallback(store, experiment_name="plain")
        searcher = OptunaSearch(space(), "zsl", "max", seed=0)
        tuner = tune.Tuner(
            lambda settings: scores(settings, data),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0, callbacks=[logger]),
        )
        assert not tuner.fit().errors


def through_optuna(trials: int, data: str, store: str) -> None:
    import mlflow
    import optuna

    draw = space()

    def objective(trial: optuna.Trial) -> float:
        draw(trial)
        with mlflow.start_run():
            mlflow.log_params(trial.params)
            mlflow.log_metrics(found := scores(trial.params, data))
        return found["zsl"]

    mlflow.set_tracking_uri(store)
    optuna.create_study(direction="maximize").optimize(objective, trials)


WAYS = {"zslray": through_zslray, "tune": through_tune, "optuna": through_optuna}


def seconds(way: str, trials: int, data: str) -> float:
    with TemporaryDirectory() as scratch:
        store = f"sqlite:///{Path(scratch, 'mlflow.db')}"
        asked = ["--trials", str(trials), "--data", data, "--way", way, "--store", store]
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        env = os.environ | {"ZSLRAY_STORAGE": scratch, "PYTHONPATH": paths}
        started = time.monotonic()
        command = [sys.executable, "-m", "benchmarks.search", *asked]
        ended = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
        if ended.returncode:
            sys.exit(ended.stderr)
        return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[20, 300])
    parser.add_argument("--data", default="digit-sets")
    parser.add_argument("--way", choices=WAYS, help=argparse.SUPPRESS)
    parser.add_argument("--store", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.way:
        return WAYS[asked.way](asked.trials[0], asked.data, asked.store)
    zslray.load_data(asked.data)
    for trials in asked.trials:
        times = {way: seconds(way, trials, asked.data) for way in WAYS}
        line = ", ".join(f"{way} {taken:.1f} s" for way, taken in times.items())
        print(
            f"{trials} trials: {line}; zslray / tune = {times['zslray'] / times['tune']:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
