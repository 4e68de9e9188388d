import os
import shlex
import shutil
import subprocess
from dataclasses import asdict

import pytest
import torch

import zslray
from tests.finished_runs import finished_run
from tests.methods.tasks import assert_identical, few_episodes
from tests.processes import ROOT
from zslray.experiment.commit import commit_variable, current_commit
from zslray.experiment.record import RunRecord


@pytest.fixture
def repeat(cli, workspace, mlflow_db, tmp_path):
    """Has a real shell read the command that `runs show` prints, and runs what it makes of it."""

    def repeat(name):
        line = cli("runs", "show", name).out.splitlines()[-1]
        script = 'zslray() { printf "%s\\0" "$OMP_NUM_THREADS" "$@"; }\n' + line
        read = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)
        threads, *words = read.split("\0")[:-1]
        assert int(threads) == torch.get_num_threads()
        with few_episodes():
            return cli(*words, "--in-process", "--json").json["name"]

    return repeat


def git(folder, *words):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    return subprocess.check_output(["git", "-C", folder, *author, *words], text=True).strip()


def test_the_command_gives_the_same_weights_in_the_precision_that_was_used(
    repeat, workspace, monkeypatch
):
    monkeypatch.setattr("zslray.methods.precision.has_bfloat16", lambda _: True)
    finished_run(workspace, "dazle", {"learning_rate": 1 / 300}, name="first", seed=3, fold=0)
    monkeypatch.setattr("zslray.methods.precision.has_bfloat16", lambda _: False)
    shown = zslray.show_run("first")
    assert (shown.precision, shown.settings["precision"], shown.seeds) == ("bfloat16", "auto", [3])
    assert "--recipe" not in shown.command
    assert_identical(*(zslray.load_model(name).tensors for name in ("first", repeat("first"))))


def test_a_files_name_stays_text_and_its_shares_outlast_it(repeat, workspace, tmp_path, cli):
    data = zslray.load_data("digit-sets")
    rows = [f'"{data.class_names[label]}",{label}' for label in data.unseen_classes]
    (file := tmp_path / "it's $(touch x); *.csv").write_text("\n".join(["class,share", *rows]))
    first = finished_run(workspace, "prototypes", {"prior": str(file)}, name="tiny", oracle=True)
    for _ in range(2):
        again = RunRecord.open(workspace, repeat("tiny"))
        assert (again.outcome().prior, again.spec.oracle) == (first.outcome().prior, True)
        assert (f"prior={file}" in shlex.split(zslray.show_run("tiny").command)) == file.exists()
        file.unlink(missing_ok=True)
    assert list(tmp_path.iterdir()) == []
    assert cli("runs", "show", "tiny", "--json").json == asdict(zslray.show_run("tiny"))


def test_seeds_are_repeated_together_and_a_later_fold_by_no_command(workspace):
    def command(seed):
        finished_run(workspace, name=f"g-seed{seed}", group="g", seed=seed)
        return zslray.show_run("g").command

    assert command(1).endswith("zslray train eszsl --data digit-sets --seed 1")
    assert command(2).endswith("--seed 1 --seeds 2")
    assert [part[-8:] for part in command(4).split(" && ")] == [f"--seed {n}" for n in (1, 2, 4)]
    assert zslray.show_run(finished_run(workspace, study="s", fold=1).spec.name).command is None


def test_a_run_records_the_users_commit(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", os.fspath(tmp_path.parent))
    assert current_commit() is None
    (tracked := tmp_path / "a.py").write_text("a = 1")
    (untracked := tmp_path / "b.py").write_text("b = 1")
    git(tmp_path, "init"), git(tmp_path, "add", "a.py"), git(tmp_path, "commit", "-m", "a")
    shown = zslray.show_run(finished_run(workspace).spec.name)
    assert (shown.commit, shown.uncommitted) == (git(tmp_path, "rev-parse", "HEAD"), False)
    assert shown.versions["zslray"] == zslray.__version__
    assert [current_commit([file]).modified for file in (tracked, untracked)] == [False, True]
    tracked.write_text("a = 2")
    assert current_commit().modified
    for name, value in commit_variable([tracked]).items():
        monkeypatch.setenv(name, value)
    shutil.rmtree(tmp_path / ".git")
    assert (current_commit().id, current_commit().modified) == (shown.commit, True)


def test_a_releases_run_is_shown_with_the_settings_that_it_had(workspace, cli):
    shutil.unpack_archive(ROOT / "tests/stored/release-0.3.0.zip", workspace.home)
    for run in zslray.list_runs():
        assert cli("runs", "show", run.name).status == (2 if run.kind == "sweep" else 0), run
    shown = zslray.show_run("eszsl-none")
    assert (shown.threads, shown.commit, "margin=0.0" in shown.command) == (None, None, True)
