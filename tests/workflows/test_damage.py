"""Cut-off and stray files, in a home that holds every kind of record."""

import errno
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import zslray
from tests.processes import ROOT, mlflow_runs
from zslray.experiment.record import RunRecord
from zslray.experiment.search.journal import Journal
from zslray.experiment.study import StudyRecord
from zslray.tracking import publisher

TRAIN = ("train", "eszsl", "--data", "small", "--recipe", "tiny", "--name", "eszsl")
TUNE = ("tune", "eszsl", "--data", "small", "--trials", 2, "--name", "search")


@pytest.fixture
def home(workspace, mlflow_db):
    shutil.unpack_archive(ROOT / "tests/stored/format-1.zip", workspace.home)
    return workspace.home


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def states(cli):
    return {run["name"]: run["state"] for run in cli("runs", "--json").json["runs"]}


@pytest.mark.parametrize("content", [None, "[]", '{"format": "%s", "version": 1, "spec": 3}'])
@pytest.mark.parametrize(
    ("folder", "kind", "command"), [("runs/eszsl", "run", TRAIN), ("studies/search", "study", TUNE)]
)
def test_a_damaged_manifest_is_named_listed_and_removed(cli, home, folder, kind, command, content):
    path, name = home / folder / "manifest.json", command[-1]
    path.write_text(content.replace("%s", kind)) if content else cut(path)
    refused = cli(*command)
    assert (refused.status, str(path) in refused.err, "remove" in refused.err) == (2, True, True)
    assert states(cli)[name] == "damaged"
    assert cli("runs", "remove", name).status == 0
    assert not [run for run in zslray.list_runs(trials=True) if run.name.startswith(name)]


@pytest.mark.parametrize("file", ["outcome.json", "rounds/000001.json"])
def test_a_run_is_mended_by_its_own_command(cli, home, file):
    logged = json.loads((home / "runs/eszsl/outcome.json").read_text())["metrics"]
    cut(home / "runs/eszsl" / file)
    again = cli(*TRAIN, "--in-process", "--json")
    assert again.json["metrics"]["test/zsl"] == pytest.approx(logged["test/zsl"])
    assert f"{file} is damaged" in again.err
    assert (states(cli)["eszsl"], again.json["run_id"] is not None) == ("finished", True)


def test_a_journal_opens_wherever_it_is_cut(home, workspace):
    path, record = home / "studies/search/optuna.journal", StudyRecord.open(workspace, "search")
    whole = path.read_bytes()
    ends = [i + 1 for i, byte in enumerate(whole) if byte == ord("\n")]
    found = []
    for end in sorted({0, *ends, *(end - 9 for end in ends)}):
        path.write_bytes(whole[:end])
        journal = Journal(record)
        assert all(trial.settings for trial in journal.trials())
        found.append(len(journal.trials("finished")))
    assert (found == sorted(found), set(found)) == (True, {0, 1, 2})


def test_a_search_takes_lost_trials_back_from_their_records(private_ray, cli, home):
    # The archive's choice was never confirmed, as one that is made again is.
    (home / "studies/search/choice.json").unlink()
    before = cli(*TUNE, "--json").json
    outcomes = {path: path.read_bytes() for path in home.glob("runs/search-*/outcome.json")}
    (home / "studies/search/optuna.journal").write_text('{"op_code": 0, "wor')
    cut(home / "studies/search/choice.json")
    assert states(cli)["search"] == "interrupted"
    assert cli(*TUNE, "--json").json == before
    assert outcomes == {path: path.read_bytes() for path in outcomes}
    assert states(cli)["search"] == "finished"


def test_stray_files_change_nothing(cli, home, workspace):
    before = states(cli)
    for folder in ("runs", "studies", "runs/eszsl/rounds", "runs/eszsl/checkpoints"):
        for name in ("Thumbs.db", "000001 (copy).json", "new"):
            (home / folder / name).write_text("stray")
    assert states(cli) == before
    assert len(RunRecord.open(workspace, "eszsl").rounds()) == 1
    assert cli(*TRAIN[:-1], "new", "--in-process").status == 0
    shutil.copytree(home / "runs/eszsl", home / "runs/eszsl copy")
    assert cli("runs", "remove", "eszsl copy").status == 0
    assert states(cli) == before | {"new": "finished"}


def test_a_full_disk_is_named(cli, home, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    printed = cli(*TRAIN[:-1], "new", "--in-process")
    assert (printed.status, f"holds {home}/runs/new is full" in printed.err) == (1, True)
    assert list((home / "runs/new").iterdir()) == []


def test_a_database_that_takes_nothing_is_reported_once(cli, home, monkeypatch):
    monkeypatch.setattr(publisher, "PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        refusal = "DELETE FROM 'database or disk is full'"  # No such table.
        database.execute(f"CREATE TRIGGER full BEFORE INSERT ON tags BEGIN {refusal}; END")
    printed = cli(*TRAIN[:-1], "new", "--in-process")
    assert (f"holds {home} is full" in printed.err, "Traceback" in printed.err) == (True, False)


@pytest.mark.figures
def test_a_copied_home_with_an_odd_name_keeps_to_itself(cli, home, tmp_path, monkeypatch):
    first = cli(*TRAIN, "--json").json["run_id"]
    monkeypatch.setenv("ZSLRAY_HOME", str(copy := tmp_path / "what? 100%20 #1"))
    shutil.copytree(home, copy)
    shutil.rmtree(home / "artifacts")
    assert zslray.load_model(f"runs:/{first}/model").config.feature_ridge == 1
    second = cli(*TRAIN[:-1], "new", "--in-process", "--json").json["run_id"]
    assert list((copy / "artifacts" / second).rglob("*.png"))
    assert not (home / "artifacts").exists()
    assert [path.name for path in tmp_path.iterdir()] == [copy.name]
    assert list(mlflow_runs(home / "mlflow.db")[0]) == ["eszsl"]
