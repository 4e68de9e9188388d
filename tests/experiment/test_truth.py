import errno

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, precision_recall_fscore_support

from zslray.experiment.truth import Truth, class_table, score_table, threshold_table
from zslray.storage import Folder


def answers(count, seed=0, excess=0.0):
    """Each is right as often as its probability says, less the `excess`."""
    random = np.random.default_rng(seed)
    true, sure = random.choice(4, count, p=[0.5, 0.3, 0.1, 0.1]), random.uniform(0.4, 1, count)
    chosen = np.where(random.random(count) < sure - excess, true, (true + 1) % 4)
    names = np.array(list("abcd"))
    return pd.DataFrame({"class": names[true], "predicted": names[chosen], "probability": sure})


def test_the_scores_are_those_of_scikit_learn_and_scipy():
    table = answers(3000, excess=0.2)
    pair, right = (table["class"], table["predicted"]), table["class"] == table["predicted"]
    accuracy, per_class, error = score_table(table).iloc[:, 1:].to_numpy() / 100
    interval = binomtest(right.sum(), 3000).proportion_ci(method="wilson")
    assert accuracy == pytest.approx([right.mean(), *interval])
    assert per_class[0] == pytest.approx(balanced_accuracy_score(*pair))
    assert error[1] < 0.2 < error[2] < 0.25
    classes = class_table(table).sort_values("class")[["precision", "recall"]].to_numpy().T
    np.testing.assert_allclose(classes / 100, precision_recall_fscore_support(*pair)[:2])


def test_the_intervals_hold_and_leave_doubt_after_no_mistake():
    ends = np.array([score_table(answers(150, seed))[["low", "high"]][:2] for seed in range(30)])
    assert ((ends[..., 0] < 70) & (ends[..., 1] > 70)).mean(0).min() > 0.85
    perfect = answers(10).assign(predicted=lambda table: table["class"])
    assert score_table(perfect)["low"][:2].max() < 80


def test_a_threshold_is_the_least_that_gives_the_precision():
    table = answers(400).round(2)
    right = table["class"] == table["predicted"]
    reached = [t for t in table["probability"] if right[table["probability"] >= t].mean() >= 0.85]
    found = threshold_table(table, [0.85]).iloc[0]
    assert found["threshold"] == min(reached)
    assert found["kept"] == pytest.approx(100 * (table["probability"] >= min(reached)).mean())
    assert threshold_table(table[~right], [0.5])["threshold"].isna().all()


@pytest.mark.parametrize("writes", [0, 1])
def test_a_scoring_that_is_cut_short_leaves_the_earlier_one(tmp_path, monkeypatch, writes):
    run, write, left = Folder.at(tmp_path), Folder.write, iter(range(writes))
    Truth(answers(20), 0.9, ["first"]).write(run)

    def until_full(folder, name, content):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, name, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Folder, "write", until_full)
        Truth(answers(30), 0.8, ["second"]).write(run)
    assert (len(Truth.read(run).samples), Truth.read(run).notes) == (20, ["first"])
    Truth(answers(40), 0.8, ["third"]).write(run)
    assert len(Truth.read(run).samples) == 40 and len((run / "truth").names()) == 2
