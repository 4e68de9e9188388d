import itertools
import subprocess
import sys

import pytest
import torch

from tests.finished_runs import finished_run
from tests.methods.tasks import assert_identical
from zslray.data.store import open_dataset
from zslray.errors import InputError, TrainingError
from zslray.experiment.checkpoints import STATE
from zslray.experiment.loop import Run
from zslray.experiment.model_files import read_model
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.methods.registry import find_method

EVERY_ROUND = {"checkpoint_seconds": 0, "epochs": 4}


def start(workspace, method="bivaegan", settings=EVERY_ROUND, name="run", **more):
    dataset = open_dataset(workspace, "digit-sets")
    settings = {**find_method(method).recipes["tiny"], **settings}
    spec = plan_run(method, dataset, settings, name=name, data="digit-sets", **more)
    return Run(RunRecord.start(workspace, spec), dataset, workspace, torch.device("cpu"))


def rounds_with(record, prefix):
    return [r.number for r in record.rounds() if any(key.startswith(prefix) for key in r.metrics)]


def weights(record):
    return record.checkpoints.latest()[1]


def test_a_final_run_is_tested_once_on_its_last_round(workspace):
    record = finished_run(workspace, "bivaegan", {"pool": "unseen"})
    assert rounds_with(record, "test/") == [3]
    assert rounds_with(record, "val/") == rounds_with(record, "oracle/") == []
    assert rounds_with(record, "loss/") == rounds_with(record, "prior/tv") == [1, 2, 3]
    outcome = record.outcome()
    distance = sum(abs(share - outcome.true_prior[name]) for name, share in outcome.prior.items())
    assert outcome.metrics["prior/tv"] == pytest.approx(distance / 2)
    assert "flatters harmonic" in outcome.notes[0]


def test_a_validation_run_is_scored_every_few_rounds_and_never_tested(workspace):
    record = finished_run(workspace, "bivaegan", {"epochs": 5, "eval_every": 2}, fold=0)
    assert rounds_with(record, "val/") == [2, 4, 5]
    assert rounds_with(record, "test/") == []


def test_the_oracle_is_the_best_round_and_changes_no_weight(workspace):
    record = finished_run(workspace, "bivaegan", oracle=True)
    shorter = [finished_run(workspace, "bivaegan", {"epochs": n}, name=f"r{n}") for n in (1, 2, 3)]
    scores = [run.outcome().metrics["test/zsl"] for run in shorter]
    assert record.outcome().metrics["oracle/zsl"] == max(scores)
    assert record.outcome().metrics["test/zsl"] == scores[-1]
    assert_identical(weights(record), weights(shorter[-1]))


@pytest.mark.parametrize("damaged", [None, STATE, "manifest.json"])
def test_a_stopped_run_resumes_from_its_last_whole_checkpoint(workspace, damaged):
    first = start(workspace)
    list(itertools.islice(first.rounds(), 3))
    assert first.record.checkpoints.folder.names() == ["000002", "000003"]
    if damaged:
        folder = first.record.checkpoints.folder / "000003"
        folder.write(damaged, folder.read(damaged)[:-20])
    second = start(workspace)
    assert [entry.number for entry in second.rounds()] == ([3, 4] if damaged else [4])
    assert_identical(
        weights(second.record), weights(finished_run(workspace, "bivaegan", EVERY_ROUND))
    )


def test_the_same_name_with_other_settings_is_refused_with_the_difference(workspace):
    start(workspace)
    with pytest.raises(InputError, match=r"seed is 0, not 1; radius is 4\.0, not 2\.0"):
        start(workspace, settings=EVERY_ROUND | {"radius": 2, "learning_rate": "1e-3"}, seed=1)


@pytest.mark.parametrize("method", ["bivaegan", "f-vaegan", "tf-vaegan"])
def test_a_loss_that_is_not_finite_fails_the_run(workspace, method):
    with pytest.raises(TrainingError, match=r"diverged: the loss '\w+' became (nan|inf)"):
        finished_run(workspace, method, {"learning_rate": 1e6})


@pytest.mark.parametrize("fold", [None, 0])
@pytest.mark.parametrize(("value", "sign"), [("nan", "'map' became nan"), ("inf", "not finite")])
def test_weights_that_diverge_in_the_last_step_fail_the_run(
    workspace, monkeypatch, value, sign, fold
):
    def spoil(self, index):
        self.map.fill_(float(value))
        return {"loss": 1.0}

    monkeypatch.setattr(find_method("eszsl"), "train_round", spoil)
    with pytest.raises(TrainingError, match=f"diverged: .*{sign}"):
        finished_run(workspace, fold=fold)
    assert RunRecord.open(workspace, "eszsl").model_folder.names() == []


def test_without_a_pool_the_result_says_so(workspace):
    outcome = finished_run(workspace, "prototypes", {"pool": "none"}).outcome()
    assert outcome.prior is None
    assert "inductively" in outcome.notes[0]


def test_a_refit_trains_nothing_and_fits_a_new_classifier(workspace):
    trial = finished_run(workspace, "bivaegan", fold=0, study="search")
    assert not trial.model_folder.names()
    same = finished_run(workspace, "bivaegan", name="same", fold=0, refit_of="bivaegan")
    assert same.outcome().metrics["val/zsl"] == trial.outcome().metrics["val/zsl"]
    hidden = finished_run(
        workspace,
        "bivaegan",
        {"feature_space": "hidden"},
        name="hidden",
        fold=0,
        refit_of="bivaegan",
    )
    assert rounds_with(hidden, "loss/") == []
    assert read_model(hidden.model_folder).tensors["all.weight"].shape[1] == 32


def test_trials_share_stage_one_and_nothing_else_does(workspace):
    trial = {"fold": 0, "study": "search"}
    start(workspace, "composition", {}, "first", **trial).train_shared_stage()
    sharing = start(workspace, "composition", {"k": 2, "margin": 0.5}, "second", **trial)
    assert [entry.number for entry in sharing.rounds()] == [3, 4]
    alone = finished_run(workspace, "composition", {"k": 2, "margin": 0.5}, fold=0)
    assert_identical(weights(sharing.record), weights(alone))

    others = [
        ({}, {"study": "search"}),
        ({}, trial | {"fold": 1}),
        ({}, trial | {"seed": 1}),
        ({"learning_rate": 0.01}, trial),
    ]
    for number, (settings, more) in enumerate(others):
        assert start(workspace, "composition", settings, f"other{number}", **more).done == 0


def test_composition_records_arrays_for_its_pictures(workspace):
    record = finished_run(workspace, "composition")
    arrays, vectors = record.arrays(), read_model(record.model_folder).tensors["class_vectors"]
    assert (arrays["attention.classes"] >= 40).all()
    shown = vectors.numpy()[arrays["attention.classes"][:, None], arrays["attention.attributes"]]
    assert ((shown > 0) == arrays["attention.present"]).all()
    assert arrays["composed.target"] >= 40 > arrays["composed.classes"].max()
    assert arrays["composed.donors"].max() < len(arrays["composed.classes"]) <= 5


def test_a_run_and_the_benchmark_need_neither_ray_nor_mlflow():
    script = """
import sys
sys.modules.update(ray=None, mlflow=None, optuna=None)
import zslray.experiment.bench.timing
from tests.finished_runs import finished_run
from zslray.methods.registry import METHODS
from zslray.storage import Workspace
print(all(finished_run(Workspace.from_environment(), method).finished for method in METHODS))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
