import numpy as np
import pytest

import zslray
from tests.benchmark_files import write_benchmark
from tests.methods.tasks import digits
from zslray.experiment.protocol import build_problem
from zslray.methods.prototypes.config import PrototypesConfig


def test_a_data_sets_life(cli, tmp_path, monkeypatch):
    imported = cli("data", "import", "xlsa17", write_benchmark(tmp_path), "--name", "b", "--json")
    assert imported.json == cli("data", "show", "b", "--json").json
    assert imported.json["classes"] == {"seen": 4, "unseen": 2}
    assert "12 train, 4 test_seen, 8 test_unseen" in cli("data", "show", "b").out
    assert "regions 9×128" in cli("data", "list").out

    assert "Set ZSLRAY_STORAGE" in cli("data", "push", "b").err
    monkeypatch.setenv("ZSLRAY_STORAGE", str(tmp_path / "shared"))
    assert cli("data", "push", "b").status == 0
    monkeypatch.setenv("ZSLRAY_HOME", str(tmp_path / "elsewhere"))
    assert cli("data", "list", "--json").json["data"][0] == imported.json

    assert cli("data", "remove", "b").status == 0
    assert [info.name for info in zslray.list_data()] == ["digit-sets"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show digit-set", "Did you mean 'digit-sets'"),
        ("remove digit-sets", "embedded"),
        ("remove ..", "can't name a data set"),
        ("download cubs", "Did you mean 'cub'"),
        ("skew digit-sets --ratio 0.5 --name s", "1 or more"),
        ("skew digit-sets --ratio 2 --seed -1 --name s", "0 or more"),
        ("skew digit-sets --present 20 --name s", "such as 0.2"),
        ("extract digit-sets --images . --name s", "doesn't record its images"),
        ("import table none.csv --attributes none.csv --name s", "none.csv does not exist"),
    ],
)
def test_a_mistake_exits_with_2(cli, command, message):
    printed = cli("data", *command.split())
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err


def test_skew_thins_only_the_unseen_test_samples(workspace):
    source, orders = zslray.load_data("digit-sets"), []
    for seed in (1, 2):
        zslray.skew_data("digit-sets", ratio=4, seed=seed, name=f"s{seed}")
        data = zslray.load_data(f"s{seed}")
        sizes = np.bincount(data.labels[data.splits["test_unseen"]])[data.unseen_classes]
        np.testing.assert_allclose(np.sort(sizes), np.geomspace(30, 120, 20), atol=0.5)
        np.testing.assert_equal(data.splits["train"], source.splits["train"])
        assert (data.skew.ratio, data.skew.seed) == (4, seed)
        assert data.regions.filename.samefile(source.regions.filename)
        orders.append(sizes.tolist())
    assert orders[0] != orders[1]
    zslray.remove_data("s1")
    zslray.load_data("s2").check_finite()


def test_absent_classes_and_a_mixed_pool_are_mirrored_in_validation(cli):
    command = "data skew digit-sets --present 0.25 --seen-present 0.5 --name real"
    assert "present 0.25" in cli(*command.split()).out
    data = zslray.load_data("real")
    for fold in (None, 0):
        problem = build_problem(data, "pooled", PrototypesConfig(), 0, fold)
        schema, present = problem.task.schema, problem.true_prior > 0
        assert problem.task.pool_kind == "mixed"
        assert present[schema.seen].mean() == pytest.approx(0.5, abs=0.03)
        assert present[schema.unseen].mean() == pytest.approx(0.25, abs=0.06)
    zslray.skew_data("real", name="whole")
    assert zslray.show_data("whole").samples["test_seen"] == len(digits().splits["test_seen"])
