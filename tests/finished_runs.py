"""Finished runs, made without Ray or MLflow."""

from unittest.mock import patch

import torch

from zslray.data.store import open_dataset
from zslray.experiment.loop import Run
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import plan_run
from zslray.methods.registry import find_method


def finished_run(workspace, method="eszsl", settings=None, *, data="digit-sets", **more):
    dataset = open_dataset(workspace, data)
    settings = {**find_method(method).recipes["tiny"], **(settings or {})}
    spec = plan_run(method, dataset, settings, data=data, **{"name": method, **more})
    record = RunRecord.start(workspace, spec)
    # Few episodes, since calibrating would else take most of a tiny run's time.
    with patch("zslray.methods.uncertainty.episodes.MOST_EPISODES", 2):
        list(Run(record, dataset, workspace, torch.device("cpu")).rounds())
    return record
