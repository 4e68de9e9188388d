from collections import Counter

import numpy as np
import optuna
import pytest

from tests.searches import add_trial, proposer_of
from zslray.errors import InputError
from zslray.storage import Folder

RIDGE = "feature_ridge"


def up_to(high, **returned):
    def space(trial):
        trial.suggest_float(RIDGE, 1, high, step=1)
        trial.suggest_categorical("shots", list(range(high - 1)))
        return returned

    return space


def ranged(name):
    return lambda trial: {name: trial.suggest_float(name, 0.1, 10, log=True)}


def use_up(proposer):
    while proposer.next():
        add_trial(proposer, 1.0)
    return [tuple(trial.params.values()) for trial in proposer.journal.trials()]


def test_a_wider_function_keeps_its_trials_and_another_is_noticed(workspace):
    assert use_up(proposer_of(workspace, {"eszsl": up_to(2)})) == [(1, 0), (2, 0)]
    (wider := proposer_of(workspace, {"eszsl": up_to(3)})).widen()
    assert sorted(use_up(wider)) == [(ridge, shots) for ridge in (1, 2, 3) for shots in (0, 1)]
    stored = proposer_of(workspace, {"eszsl": up_to(3)}).journal.frozen()
    assert {(trial.distributions[RIDGE].high, trial.value) for trial in stored} == {(3, 1.0)}
    for other, words in [(up_to(2), r"had \w+=(3.0|1)"), (up_to(3, margin=1), "had margin=auto")]:
        with pytest.raises(InputError, match=words):
            proposer_of(workspace, {"eszsl": other}).widen()


@pytest.mark.parametrize("ridges", [[1, 3], [3, 10]])
def test_a_space_that_gains_a_setting_is_used_up_without_a_repeat(workspace, ridges):
    def narrow(trial):
        trial.suggest_float("attribute_ridge", 0.1, 0.9, step=0.1)

    def wide(trial):
        trial.suggest_categorical(RIDGE, ridges)
        narrow(trial)

    assert len(use_up(proposer_of(workspace, {"eszsl": narrow}))) == 9
    (wider := proposer_of(workspace, {"eszsl": wide})).widen()
    assert len(use_up(wider)) == 9 * len({1, *ridges})


def test_a_branch_that_the_start_does_not_take_may_be_continuous(workspace):
    def space(trial):
        if trial.suggest_categorical("shots", [0, 1]):
            trial.suggest_float(RIDGE, 1, 2)

    for seed in range(4):
        proposer = proposer_of(workspace, {"eszsl": space})
        proposer._seed = lambda seed=seed: seed
        add_trial(proposer, 1.0)
        assert proposer.next()[1]["shots"] == 1
        (workspace.studies / "s").remove()


def test_a_draw_that_fails_uses_up_its_number(workspace):
    proposer = proposer_of(workspace, {"eszsl": lambda trial: {RIDGE: 1 / abs(trial.number - 1)}})
    add_trial(proposer, 1.0)
    with pytest.raises(ZeroDivisionError):
        add_trial(proposer, 1.0)
    assert proposer.journal.next_number() == add_trial(proposer, 1.0).number == 2


def test_what_a_function_prunes_is_never_trained_or_drawn_again(workspace):
    def space(trial):
        if trial.suggest_int(RIDGE, 1, 3) == 1:
            raise optuna.TrialPruned

    use_up(proposer := proposer_of(workspace, {"eszsl": space}))
    states = sorted((trial.settings[RIDGE], trial.state) for trial in proposer.journal.trials())
    assert states == [(1, "pruned"), (2, "finished"), (3, "finished")]


@pytest.mark.parametrize(("levels", "seconds"), [([40, 60], [1, 1]), ([60, 60], [30, 1])])
def test_defaults_come_first_and_then_trials_go_where_they_pay(workspace, levels, seconds):
    spaces = {"eszsl": ranged(RIDGE), "prototypes": ranged("ridge")}
    proposer, random = proposer_of(workspace, spaces, sampler="random"), np.random.default_rng(0)
    trials = [
        add_trial(proposer, lambda trial: levels[trial.arm] + random.normal(), seconds=seconds)
        for _ in range(30)
    ]
    assert [trial.settings for trial in trials[:2]] == [{RIDGE: 1.0}, {"ridge": 0.3}]
    counts = Counter(trial.arm for trial in trials)
    # A method that is far behind gets no more trials, and a slow one gets fewer.
    assert counts[0] == 1 if levels[0] < levels[1] else 1 < counts[0] < counts[1] / 2


@pytest.mark.parametrize("sampler", ["tpe", "gp"])
def test_a_sampler_learns_from_the_trials(workspace, sampler):
    proposer = proposer_of(workspace, {"eszsl": ranged(RIDGE)}, sampler=sampler)
    misses = [
        abs(
            np.log(
                add_trial(proposer, lambda t: -abs(np.log(t.params[RIDGE] / 5))).params[RIDGE] / 5
            )
        )
        for _ in range(15)
    ]
    assert np.median(misses[10:]) < np.median(misses[:10]) / 2


def test_what_is_written_grows_with_the_trials_and_is_always_whole(workspace, monkeypatch):
    written, write = [], Folder.write

    def counting(folder, name, content):
        written.append(len(content))
        write(folder, name, content)

    spaces = {"eszsl": ranged(RIDGE)}
    proposer = proposer_of(workspace, spaces, sampler="random")
    monkeypatch.setattr(Folder, "write", counting)
    for count in range(1, 61):
        add_trial(proposer, 1.0)
        if count % 7 == 0:
            assert proposer_of(workspace, spaces).journal.trials() == proposer.journal.trials()
    assert sum(written) < 7 * max(written)
