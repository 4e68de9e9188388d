"""The manual's first method, and what happens to its runs when it is edited."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import zslray
from tests.methods.tasks import assert_identical, few_episodes
from tests.processes import ROOT
from tests.test_manual import blocks
from tests.tracking.test_pyfunc import serve
from zslray.experiment.loop import Run
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.methods.own import method_name

EXAMPLE = blocks(ROOT / "docs/research.md", "python")[0]
METHOD = "embedding:Embedding"
SHORT = {"epochs": 4, "batch_size": 512, "hidden": 32, "margin": 0, "checkpoint_seconds": 0}
SCORES = "20 * normalize(self.embed(features)) @ normalize(class_vectors).T"

SCHEDULED = """
class Embedding(Embedding):
    def set_up(self):
        self.critic = nn.BatchNorm1d(self.task.schema.feature_shape[0])
        self.tied = self.critic
        learnt = [*self.module.parameters(), *self.critic.parameters()]
        self.optimiser = torch.optim.NAdam(learnt, 0.01)
        self.schedules = [torch.optim.lr_scheduler.MultiStepLR(self.optimiser, [1, 3])]

    def loss(self, features, labels):
        return {"class": super().loss(self.critic(features), labels)}

    def train_round(self, index):
        losses = super().train_round(index)
        self.schedules[0].step()
        return losses
"""
OWN_STATE = """
class Embedding(Embedding):
    def state(self):
        moments = self.optimiser.state_dict()["state"]
        named = {f"adam.{n}.{key}": t for n, own in moments.items() for key, t in own.items()}
        return super().state() | named
"""
OWN_RESTORE = """
    def restore(self, saved):
        super().restore({k: t for k, t in saved.items() if not k.startswith("adam")})
        for n, weights in enumerate(self.module.parameters() if saved else []):
            keys = ("step", "exp_avg", "exp_avg_sq")
            self.optimiser.state[weights] = {key: saved[f"adam.{n}.{key}"] for key in keys}
"""
SECOND_ORDER = """
class Embedding(Embedding):
    def set_up(self):
        self.search = torch.optim.LBFGS(self.module.eval().parameters(), 0.1, max_iter=2)

    def train_round(self, index):
        def loss():
            self.search.zero_grad()
            (value := self.loss(*next(self.batches(0)))).backward()
            return value

        return {"total": self.search.step(loss).item()}
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Saves the method's file, as a user would between two commands."""

    def save(code=EXAMPLE):
        (tmp_path / "embedding.py").write_text(code)
        sys.modules.pop("embedding", None)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    save()
    with few_episodes():
        yield save
    sys.modules.pop("embedding", None)


@pytest.fixture
def start(workspace, edit):
    def start(name="mine", method=METHOD, settings=SHORT, data="digit-sets", **more):
        dataset = zslray.load_data(data)
        spec = plan_run(method, dataset, settings, name=name, data=data, **more)
        return Run(RunRecord.start(workspace, spec), dataset, workspace, torch.device("cpu"))

    return start


@pytest.fixture
def features():
    return np.array(zslray.load_data("digit-sets").pooled[::40])


@pytest.mark.parametrize(
    "more",
    ["", SCHEDULED, OWN_STATE, OWN_STATE + OWN_RESTORE, SECOND_ORDER],
    ids=["example", "schedule", "own state", "own restore", "lbfgs"],
)
def test_it_resumes_to_the_weights_of_an_unbroken_run(edit, start, more):
    edit(EXAMPLE + more)
    first, *_, last = start("whole").rounds()
    losses = [name for name in first.metrics if name.startswith("loss/")]
    assert last.metrics[losses[0]] < first.metrics[losses[0]]
    for done in range(4):
        run = start("broken")
        assert run.done == done
        next(run.rounds())
    assert_identical(*(zslray.load_model(name).tensors for name in ("broken", "whole")))
    assert not [name for name in run.record.checkpoints.latest()[1] if "optimiser" in name]


def test_a_shared_stage_leaves_a_trial_its_own_later_learning_rate(edit, start):
    late = """
    late_settings = frozenset({"learning_rate"})
    shared_rounds = classmethod(lambda cls, config: 1)

    def train_round(self, index):
        return super().train_round(index) if index else {}
"""
    edit(EXAMPLE + late)
    start("first", study="s", fold=0).train_shared_stage()
    run = start("second", settings=SHORT | {"learning_rate": 0.5}, study="s", fold=0)
    assert (run.done, run.trainer.optimiser.param_groups[0]["lr"]) == (1, 0.5)


@pytest.mark.parametrize(
    "change",
    [
        ("nn.ReLU()", "nn.Tanh()"),
        ("nn.ReLU()", "nn.LeakyReLU(0.02)"),
        ("20 *", "21 *"),
        ("self.embed(features)", "self.embed(nn.functional.dropout(features))"),
        ("self.embed", "self.layers"),
        ("hidden", "width"),
    ],
)
def test_an_edit_that_changes_a_models_answers_is_refused_until_it_is_undone(
    edit, start, features, change
):
    list((run := start()).rounds())
    before = zslray.load_model("mine").scores(features)
    edit(EXAMPLE.replace(*change))
    with pytest.raises(zslray.InputError, match="no longer gives the answers") as refusal:
        zslray.load_model("mine")
    assert str(run.record.folder / "source") in str(refusal.value)
    edit(Path(run.record.folder.path, "source/embedding.py").read_text())
    np.testing.assert_array_equal(zslray.load_model("mine").scores(features), before)


def test_a_refit_of_an_edited_method_is_refused_too(edit, start, workspace, cli):
    list(start().rounds())
    edit(EXAMPLE.replace("ReLU", "Tanh"))
    shown = zslray.show_run("mine")
    assert ("--recipe run:mine" in shown.command, "has changed" in shown.notes[-1]) == (True, True)
    printed = cli("evaluate", "mine", "--set", "margin=1")
    assert (printed.status, "no longer gives" in printed.err) == (2, True)
    assert workspace.runs.names() == ["mine"]


@pytest.mark.parametrize(
    ("stored", "now"),
    [
        (SCORES, "normalize(self.embed(features)).mm(20 * normalize(class_vectors).T)"),
        (SCORES, "(20 * normalize(self.embed(features)).bfloat16() @ VECTORS).float()"),
        ("(20 * normalize(self.embed(features)).bfloat16() @ VECTORS).float()", SCORES),
        (f"{SCORES} + torch.rand(len(features), len(class_vectors))",) * 2,
        (SCORES.replace("(features)", "(positive(features))"),) * 2,
    ],
    ids=["order", "to bfloat16", "from bfloat16", "random", "fussy"],
)
def test_rounding_and_an_edit_to_the_training_are_no_cause(edit, start, stored, now):
    def code(scores):
        fussy = "def positive(x):\n    assert x.min() >= 0\n    return x\n"
        scores = scores.replace("VECTORS", "normalize(class_vectors).T.bfloat16()")
        return EXAMPLE.replace(SCORES, scores) + fussy

    edit(code(stored))
    list(start().rounds())
    edit(code(now).replace("optim.Adam", "optim.SGD"))
    assert zslray.load_model("mine").config.hidden == 32


def test_the_stored_answers_are_those_of_noise_that_no_data_set_changes(edit, start):
    edit(EXAMPLE.replace(SCORES, f"features[:, : len(class_vectors)] + 0 * {SCORES}"))
    data = zslray.load_data("digit-sets")
    zslray.save_data(replace(data, pooled=data.pooled[::-1] + 1), name="other")
    runs = [start("one"), start("other", data="other")]
    assert [len(list(run.rounds())) for run in runs] == [4, 4]
    assert len({run.record.model_folder.read("probe.safetensors") for run in runs}) == 1


def test_a_model_without_stored_answers_opens_with_a_warning(edit, start, caplog):
    list((run := start()).rounds())
    run.record.model_folder.delete("probe.safetensors")
    zslray.load_model("mine")
    assert not caplog.text
    edit(EXAMPLE.replace("ReLU", "Tanh"))
    assert isinstance(zslray.load_model("mine").module.embed[1], torch.nn.Tanh)
    assert "has changed since" in caplog.text


def test_the_copy_of_the_source_is_never_run(start, tmp_path):
    list(start().rounds())
    (tmp_path / "embedding.py").unlink()
    del sys.modules["embedding"]
    importlib.invalidate_caches()
    with pytest.raises(zslray.InputError, match=r"Can't import .*runs/mine/source"):
        zslray.load_model("mine")


def test_a_scripts_method_is_copied_and_its_model_can_be_sent_to_workers(start, tmp_path, features):
    from ray import cloudpickle

    exec(compile(EXAMPLE, tmp_path / "embedding.py", "exec"), script := {"__name__": "__main__"})
    list((run := start(method=method_name(script["Embedding"]))).rounds())
    assert (run.record.folder / "source").read("embedding.py").decode() == EXAMPLE
    model = zslray.load_model("mine").with_classes(["new"], np.ones((1, 10)))
    sent = cloudpickle.loads(cloudpickle.dumps(model))
    np.testing.assert_array_equal(sent.scores(features), model.scores(features))


def test_the_example_is_short():
    assert len(EXAMPLE.splitlines()) < 40


@pytest.mark.slow
def test_it_learns_and_is_served_from_mlflow(edit, mlflow_db, tmp_path, features):
    result = zslray.train(METHOD, "digit-sets", settings={"epochs": 5}, in_process=True)
    assert result.metrics["test/zsl"] > 60
    variables = {"MLFLOW_TRACKING_URI": f"sqlite:///{mlflow_db}", "OMP_NUM_THREADS": "2"}
    variables |= {"PYTHONPATH": str(tmp_path)}
    body = {"inputs": features.tolist()}
    answer = serve(f"runs:/{result.run_id}/model", body, tmp_path, variables)
    assert list(answer["class"]) == zslray.load_model(result).predict(features)


@pytest.mark.slow
def test_two_workers_learn_together_and_resume(private_ray, mlflow_db, workspace, tmp_path):
    watched = f"""
class Embedding(Embedding):
    def train_round(self, index):
        from pathlib import Path

        if index == 2 and Path("{tmp_path}/stop").exists():
            raise zslray.TrainingError("Stopped.")
        losses = super().train_round(index)
        torch.save(self.state(), f"{tmp_path}/rank{{self.workers.rank}}")
        return losses
"""
    (private_ray / "paired.py").write_text(EXAMPLE + watched)
    importlib.invalidate_caches()

    def train(name):
        zslray.train("paired:Embedding", "digit-sets", settings=SHORT, workers=2, name=name)
        ranks = [torch.load(tmp_path / f"rank{rank}") for rank in (0, 1)]
        assert_identical(*ranks)
        return ranks[0]

    whole = train("whole")
    (tmp_path / "stop").touch()
    with pytest.raises(zslray.TrainingError, match="Stopped"):
        train("broken")
    (tmp_path / "stop").unlink()
    assert RunRecord.open(workspace, "broken").checkpoints.latest()[0] > 0
    assert_identical(train("broken"), whole)
