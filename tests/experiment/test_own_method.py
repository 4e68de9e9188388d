import re
from pathlib import Path

import torch

from zslray.data.store import open_dataset
from zslray.experiment.loop import Run
from zslray.experiment.model_files import read_model
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord


def test_the_manuals_method_trains_and_reloads(workspace, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    (tmp_path / "my_method.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    dataset = open_dataset(workspace, "digit-sets")
    spec = plan_run(
        "my_method:Regression", dataset, {"ridge": "0.1"}, name="own", data="digit-sets"
    )
    record = RunRecord.start(workspace, spec)
    list(Run(record, dataset, workspace, torch.device("cpu")).rounds())
    assert record.outcome().metrics["test/zsl"] > 60
    assert read_model(record.model_folder).config.ridge == 0.1
