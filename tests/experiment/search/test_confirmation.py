import numpy as np
import pytest

from tests.searches import study_spec
from zslray.experiment.search.confirmation import confirm
from zslray.experiment.study import Trial

RIDGE = "feature_ridge"


def chosen(truth, random, noise=1.0, arms=None, seconds=(1.0,), failing=()):
    """Trial n truly scores truth[n]. Each arm's first trial has its starting settings.

    Returns the choice, and the trials and folds that were trained to make it.
    """
    arms, trained = arms or [0] * len(truth), []
    spec = study_spec(*["eszsl"] * len(seconds))
    trials = [
        Trial(
            number=number,
            state="finished",
            arm=arm,
            settings={RIDGE: number + 1.0},
            metrics={"val/zsl": true + noise * random.normal(), "time/seconds": seconds[arm]},
            time=0,
        )
        for number, (true, arm) in enumerate(zip(truth, arms, strict=True))
    ]

    def score(contenders, folds):
        yield
        trained.extend((each.trial, fold) for each in contenders for fold in folds)
        # Some folds are far easier than others, for every contender alike.
        level = 10 * np.sin(folds)
        return {
            each: [
                {"val/zsl": score}
                for score in truth[each.trial] + level + noise * random.normal(size=len(folds))
            ]
            for each in contenders
            if each.trial not in failing
        }

    starts = {arm: trials[arms.index(arm)].settings for arm in set(arms)}
    confirming = confirm(spec, trials, starts, score)
    try:
        while True:
            next(confirming)
    except StopIteration as end:
        return end.value, trained


@pytest.mark.parametrize("trials", [20, 60])
def test_where_all_settings_are_equal_the_interval_holds_zero(trials):
    random = np.random.default_rng(0)
    choices = [chosen([50] * trials, random)[0] for _ in range(600)]
    duels = [choice.lead for choice in choices if choice.lead]
    assert np.mean([lead.low <= 0 <= lead.high for lead in duels]) == pytest.approx(0.95, abs=0.025)
    assert np.mean([lead.value for lead in duels]) == pytest.approx(0, abs=0.1)
    assert np.mean([choice.gain.low <= 0 <= choice.gain.high for choice in choices]) >= 0.95
    assert np.mean([choice.is_start for choice in choices]) > 0.87


def test_a_real_gain_is_found_and_measured():
    random = np.random.default_rng(0)
    choices = [chosen([40] + [46] * 19, random)[0] for _ in range(300)]
    assert np.mean([choice.is_start for choice in choices]) < 0.01
    held = [choice.gain.low <= 6 <= choice.gain.high for choice in choices]
    assert np.mean(held) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("trials", [24, 50, 300])
def test_it_takes_a_quarter_of_the_trainings_and_no_fold_of_the_search(trials):
    _, trained = chosen(list(range(trials)), np.random.default_rng(0))
    assert 8 <= len(trained) <= (trials + len(trained)) / 4
    assert (len(set(trained)), min(fold for _, fold in trained)) == (len(trained), 1)


def test_of_several_methods_the_best_start_is_the_one_to_beat():
    truth, arms = [30, 50, 48, 35, 49, 55], [0, 1, 2, 0, 1, 2]
    choice, trained = chosen(truth, np.random.default_rng(0), 0.01, arms, (1.0, 2.0, 30.0))
    assert (choice.arm, choice.trial, round(choice.gain.value)) == (2, 5, 5)
    assert {trial for trial, _ in trained} == {1, 2, 5}


@pytest.mark.parametrize(("failing", "trial", "gain"), [({0}, 1, None), ({1}, 0, (0, 0, 0))])
def test_settings_that_fail_on_a_fresh_fold_lose(failing, trial, gain):
    choice, _ = chosen([40, 50], np.random.default_rng(0), failing=failing)
    assert (choice.trial, choice.gain) == (trial, gain)
