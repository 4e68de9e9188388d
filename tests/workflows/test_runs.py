from tests.finished_runs import finished_run
from zslray.experiment.record import RunRecord
from zslray.methods.registry import BUILT_IN, find_method
from zslray.storage.claims import claim


def test_runs_tells_a_living_run_from_a_killed_one(cli, workspace):
    done = finished_run(workspace, name="done")
    finished_run(workspace, name="trial", study="s", fold=0)
    for name in ("living", "killed"):
        RunRecord.start(workspace, done.spec.model_copy(update={"name": name}))
    with claim(workspace, ["living"]):
        runs = cli("runs", "--json").json["runs"]
        assert cli("runs", "remove", "living").status == 2
    states = {"done": "finished", "living": "running", "killed": "interrupted"}
    assert {run["name"]: run["state"] for run in runs} == states
    assert f"{done.outcome().metrics['test/zsl']:.2f}" in cli("runs", "list").out
    assert "trial" in cli("runs", "list", "--trials").out
    assert "Did you mean 'done'?" in cli("runs", "remove", "dome").err


def test_methods_explains_every_setting(cli):
    methods = {method["name"]: method for method in cli("methods", "--json").json["methods"]}
    assert set(methods) == set(BUILT_IN)
    for name, method in methods.items():
        assert list(method["settings"]) == list(find_method(name).config_type.model_fields)
        assert [key for key, info in method["settings"].items() if not info["description"]] == []
    assert "[auto|unseen|mixed|none]" in cli("methods", "eszsl").out
