"""Finished runs, made without Ray or MLflow."""

import torch

from tests.methods.tasks import few_episodes
from zslray.data.store import open_dataset
from zslray.experiment.loop import Run
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.methods.registry import find_method


def finished_run(workspace, method="eszsl", settings=None, *, data="digit-sets", **more):
    dataset = open_dataset(workspace, data)
    settings = {**find_method(method).recipes["tiny"], **(settings or {})}
    spec = plan_run(method, dataset, settings, data=data, **{"name": method, **more})
    record = RunRecord.start(workspace, spec)
    with few_episodes():
        list(Run(record, dataset, workspace, torch.device("cpu")).rounds())
    return record
