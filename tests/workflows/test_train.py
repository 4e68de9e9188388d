import statistics

import pytest

import zslray
from tests.processes import mlflow_runs, steps
from tests.toys import TOY, traced
from zslray.data.store import open_dataset
from zslray.experiment.record import RunRecord
from zslray.storage.claims import claim

ESZSL = ("train", "eszsl", "--data", "digit-sets")
HERE = (*ESZSL, "--in-process")


@pytest.mark.figures
def test_a_run_is_recorded_whole_and_its_name_gives_it_again(cli, mlflow_db, workspace):
    arguments = ("train", "prototypes", "--data", "digit-sets", "--in-process", "--name", "first")
    result = cli(*arguments, "--recipe", "tiny", "--set", "prior=oracle", "--json").json
    assert set(result) == {"name", "run_id", "metrics", "prior"}
    assert sum(result["prior"].values()) == pytest.approx(1)

    runs, client = mlflow_runs(mlflow_db)
    run, spec = runs["first"], RunRecord.open(workspace, "first").spec
    assert (run.info.run_id, run.info.status) == (result["run_id"], "FINISHED")
    assert result["metrics"].items() <= run.data.metrics.items()
    assert set(run.data.params) >= {*spec.settings, "seed"}
    tags = {"fingerprint": spec.fingerprint, "pool": "mixed", "oracle_prior": "true"}
    assert tags.items() <= run.data.tags.items()
    assert {"hardware", "version.torch"} <= set(run.data.tags)
    assert {"figures", "tables"} <= {file.path for file in client.list_artifacts(run.info.run_id)}

    assert cli(*arguments, "--recipe", "tiny", "--set", "prior=oracle", "--json").json == result
    assert steps(client, mlflow_runs(mlflow_db)[0]["first"], "test/zsl") == [spec.rounds]
    refused = cli(*arguments, "--recipe", "tiny", "--set", "prior=oracle", "--seed", 1)
    assert refused.status == 2
    assert "seed is 0, not 1" in refused.err


def test_ray_gives_what_this_process_gives(private_ray, mlflow_db, tmp_path, monkeypatch):
    import ray

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    settings = {"noise": 0.2, "trace": str(tmp_path)}
    on_ray = zslray.train(TOY, "digit-sets", settings=settings, name="ray")
    assert {entry["threads"] for entry in traced(tmp_path)} == {ray.cluster_resources()["CPU"]}
    here = zslray.train(TOY, "digit-sets", settings=settings, in_process=True)
    assert on_ray.metrics["test/zsl"] == pytest.approx(here.metrics["test/zsl"], abs=0.1)
    runs, client = mlflow_runs(mlflow_db)
    assert steps(client, runs["ray"], "loss/size") == [1, 2, 3, 4]


def test_seeds_run_in_parallel_under_one_parent(private_ray, cli, mlflow_db):
    arguments = ("--set", "noise=0.5", "--seed", 3, "--seeds", 2, "--name", "two", "--json")
    result = cli("train", TOY, "--data", "digit-sets", *arguments).json
    scores = [run["metrics"]["test/zsl"] for run in result["runs"]]
    assert [run["name"] for run in result["runs"]] == ["two-seed3", "two-seed4"]
    assert result["metrics"]["test/zsl"] == pytest.approx(statistics.mean(scores))
    assert result["std"]["test/zsl"] == pytest.approx(statistics.stdev(scores))
    assert scores[0] != scores[1]
    runs, _ = mlflow_runs(mlflow_db)
    assert runs["two"].data.metrics["test/zsl"] == result["metrics"]["test/zsl"]
    assert runs["two-seed4"].data.tags["mlflow.parentRunId"] == result["run_id"]
    assert runs["two-seed4"].data.tags["device"].startswith(("cpu", "cuda"))

    (listed,) = [run for run in zslray.list_runs() if run.kind == "seeds"]
    assert (listed.name, listed.metrics) == ("two", pytest.approx(result["metrics"]))
    refit = zslray.evaluate("two", settings={"margin": 1})
    assert [run.name for run in refit.runs] == [f"{refit.name}-seed{seed}" for seed in (3, 4)]
    assert refit.metrics["test/seen"] < result["metrics"]["test/seen"]
    assert zslray.evaluate("two", settings={"margin": 1}).run_id == refit.run_id
    assert zslray.remove_run(refit.name)[-1] == refit.name
    assert zslray.remove_run("two") == ["two-seed3", "two-seed4", "two"]
    assert (zslray.list_runs(), mlflow_runs(mlflow_db)[0]) == ([], {})


def test_a_dataset_object_and_a_recipe_file_validate_without_test_scores(
    mlflow_db, workspace, tmp_path
):
    recipe = tmp_path / "mine.yaml"
    recipe.write_text("feature_ridge: 1e-2\nmargin: 1\n")
    dataset = open_dataset(workspace, "digit-sets")
    result = zslray.train(
        "eszsl", dataset, recipe=recipe, settings={"margin": 2}, in_process=True, validate=True
    )
    assert {name.split("/")[0] for name in result.metrics} & {"val", "test"} == {"val"}
    settings = RunRecord.open(workspace, result.name).spec.settings
    assert (settings["feature_ridge"], settings["margin"]) == (0.01, 2)


@pytest.mark.parametrize(
    ("fault", "words"), [("diverge", "diverged"), ("memory", "out of memory"), ("bug", "toys.py")]
)
def test_a_failure_is_told_and_recorded(cli, mlflow_db, fault, words):
    arguments = ("--in-process", "--set", f"fault={fault}", "--name", "bad")
    printed = cli("train", TOY, "--data", "digit-sets", *arguments)
    assert printed.status == 1
    assert words in printed.err
    assert mlflow_runs(mlflow_db)[0]["bad"].info.status == "FAILED"


def test_a_truncated_checkpoint_gives_way_to_the_one_before(
    cli, mlflow_db, workspace, tmp_path, monkeypatch
):
    from tests.toys import Toy

    def interrupted(self, index, train_round=Toy.train_round):
        if index == 3:
            raise KeyboardInterrupt
        return train_round(self, index)

    arguments = ("train", TOY, "--data", "digit-sets", "--in-process", "--name", "cut")
    arguments += ("--set", f"trace={tmp_path}")
    with monkeypatch.context() as patch:
        patch.setattr(Toy, "train_round", interrupted)
        assert cli(*arguments).status == 130
    assert mlflow_runs(mlflow_db)[0]["cut"].info.status == "KILLED"
    newest = workspace.home / "runs/cut/checkpoints/000003/state.safetensors"
    newest.write_bytes(newest.read_bytes()[:100])

    printed = cli(*arguments)
    assert (printed.status, "damaged" in printed.err) == (0, True)
    assert [entry["round"] for entry in traced(tmp_path)] == [0, 1, 2, 2, 3]
    runs, client = mlflow_runs(mlflow_db)
    assert runs["cut"].info.status == "FINISHED"
    assert steps(client, runs["cut"], "loss/size") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--set", "feature_rige=1"), "Did you mean 'feature_ridge'?"),
        (("--set", "margin"), "KEY=VALUE"),
        (("--recipe", "tinny"), "Did you mean 'tiny'?"),
        (("--name", "../up"), "can't name a run"),
        (("--seeds", 0), "--seeds is 1 or more"),
        (("--gpus", 2), "raise --workers"),
        (("--gpus", "nan"), "--gpus"),
        (("--in-process", "--workers", 2), "need Ray"),
        (("--validate", "--oracle"), "never sees test scores"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(cli, workspace, arguments, words):
    printed = cli(*ESZSL, *arguments)
    assert (printed.status, printed.out) == (2, "")
    assert words in printed.err
    assert workspace.runs.names() == []


@pytest.mark.parametrize("arguments", [("--workers", 1000), ("--gpus", 1, "--workers", 500)])
def test_what_the_cluster_lacks_is_refused(private_ray, cli, workspace, arguments):
    printed = cli(*ESZSL, *arguments)
    assert (printed.status, "the cluster has at most" in printed.err) == (2, True)
    assert workspace.runs.names() == []


def test_a_name_in_use_is_refused(cli, workspace):
    with claim(workspace, ["busy"]):
        printed = cli(*HERE, "--name", "busy")
    assert (printed.status, "Another command" in printed.err) == (2, True)


def test_a_group_of_seeds_keeps_one_parent_and_its_name(mlflow_db):
    for more in ({"seed": 1, "seeds": 2}, {"seed": 0}):
        zslray.train(TOY, "digit-sets", settings={"noise": 0.5}, name="g", in_process=True, **more)
    runs, _ = mlflow_runs(mlflow_db)
    seeds = [runs[f"g-seed{seed}"].data for seed in range(3)]
    assert {seed.tags["mlflow.parentRunId"] for seed in seeds} == {runs["g"].info.run_id}
    mean = statistics.mean(seed.metrics["test/zsl"] for seed in seeds)
    assert runs["g"].data.metrics["test/zsl"] == pytest.approx(mean)
    with pytest.raises(zslray.InputError, match="'g' names a run"):
        zslray.sweep("eszsl", "digit-sets", name="g")
