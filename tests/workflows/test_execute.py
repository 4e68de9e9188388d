import torch

from tests.toys import TOY
from zslray.data.store import open_dataset
from zslray.experiment.loop import Run
from zslray.experiment.record import RunRecord
from zslray.workflows.execute import running
from zslray.workflows.train import places_of, plan_runs


def test_a_command_says_what_it_resumes(workspace, mlflow_db, caplog):
    dataset, places = open_dataset(workspace, "digit-sets"), places_of(workspace, "a", 0, 3)
    specs = plan_runs(workspace, TOY, dataset, None, None, places, data="digit-sets")
    for spec, rounds in zip(specs, (4, 2, 0), strict=True):
        run = Run(RunRecord.start(workspace, spec), dataset, workspace, torch.device("cpu"))
        list(zip(range(rounds), run.rounds(), strict=False))
    with caplog.at_level("INFO", "zslray"), running(workspace, ["a"], 0, True) as runner:
        assert runner.prepare(specs) == specs[1:]
    assert caplog.messages[-2:] == [
        "Resuming: 1 of 3 runs are finished already.",
        f"Resuming {specs[1].name} after round 2 of 4.",
    ]
