import shutil
import subprocess
import sys

import pytest

import zslray
from tests.finished_runs import finished_run
from tests.processes import ROOT
from zslray.experiment.groups import resolve
from zslray.experiment.record import RunRecord
from zslray.methods.descriptions import built_in, describe
from zslray.methods.registry import BUILT_IN, KNOWN, find_method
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


def test_the_descriptions_are_up_to_date():
    """To renew them: python -m zslray.methods.descriptions"""
    assert built_in() == {name: describe(name) for name in KNOWN}


def test_commands_that_only_read_load_neither_pytorch_nor_scikit_learn(workspace, mlflow_db):
    shutil.unpack_archive(ROOT / "tests/stored/format-1.zip", workspace.home)
    zslray.show_data("digit-sets")  # It is built once, from scikit-learn's digits.
    script = """
import sys
from zslray.cli import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as ended:
        loaded = {"torch", "sklearn"} & sys.modules.keys()
        assert not ended.code and not loaded, (command, loaded)
"""
    commands = ["runs list", "data list", "data show small", "data cache", "backbones list"]
    commands += [
        "methods",
        "compare eszsl dazle",
        "report --intervals",
        "report eszsl --format html",
    ]
    done = subprocess.run([sys.executable, "-c", script, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_run_is_in_a_group_by_its_record_and_not_by_its_name(workspace, mlflow_db):
    for seed in (0, 1):
        finished_run(workspace, name=f"alike-seed{seed}", seed=seed)
    assert [run.kind for run in zslray.list_runs()] == ["run", "run"]
    with pytest.raises(zslray.InputError, match="no run 'alike'"):
        zslray.remove_run("alike")
    # The command that would have made them takes them in.
    zslray.train("eszsl", "digit-sets", recipe="tiny", seeds=2, name="alike", in_process=True)
    assert resolve(workspace, "alike").kind == "seeds"


def test_runs_of_version_1_are_grouped_by_their_names(workspace):
    places = [{"name": f"old-seed{seed}", "seed": seed} for seed in (0, 1)]
    places += [{"name": f"s-trial003-fold{fold}", "fold": fold, "study": "s"} for fold in (0, 1)]
    for place in [*places, {"name": "old-seed7"}]:
        manifest = (folder := finished_run(workspace, **place).folder).read_json("manifest.json")
        del manifest["spec"]["group"]
        folder.write_json("manifest.json", manifest | {"version": 1})
    groups = [resolve(workspace, name) for name in ("old", "s-trial003")]
    assert [(group.kind, len(group.records)) for group in groups] == [("seeds", 2), ("trial", 2)]


def test_methods_explains_every_setting(cli):
    methods = {method["name"]: method for method in cli("methods", "--json").json["methods"]}
    assert set(methods) == set(BUILT_IN)
    for name, method in methods.items():
        assert list(method["settings"]) == list(find_method(name).config_type.model_fields)
        assert [key for key, info in method["settings"].items() if not info["description"]] == []
    assert "[auto|unseen|mixed|none]" in cli("methods", "eszsl").out
