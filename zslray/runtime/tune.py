"""A search's trials under Ray Tune, with ASHA stopping the poor ones early."""

from collections import Counter
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from zslray.runtime.placement import RETRIES
from zslray.runtime.session import environment
from zslray.runtime.trial import PROGRESS, TrialTrainable
from zslray.runtime.work import Order

SETTINGS = {
    # Tune's own files are scratch: the records and the Optuna study hold everything.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    # A failed trial reports no score.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}


class Search(Protocol):
    """The side of a search that knows its trials. Tune only runs them."""

    def next_trial(self) -> tuple[int, list[str]] | None:
        """A trial's number and its runs' names, or None if there are no more."""

    def report(self, number: int, step: int, metrics: dict[str, float]) -> None: ...

    def end_trial(self, number: int, error: str | None) -> None: ...


class _Searcher(Searcher):
    """Unlike OptunaSearch, it lets a trial of an earlier command go on, and be marked pruned.

    It also queues a lost trial again, since Tune retries only those that were already running.
    """

    def __init__(self, search: Search) -> None:
        super().__init__()
        self.search = search
        self.live: dict[str, tuple[int, list[str]]] = {}
        self.lost: list[tuple[int, list[str]]] = []
        self.losses: Counter[int] = Counter()

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for Tuner.restore, which zslray never calls.
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass

    def suggest(self, trial_id: str) -> Any:
        trial = self.lost.pop(0) if self.lost else self.search.next_trial()
        if trial is None:
            return None if self.live else Searcher.FINISHED
        self.live[trial_id] = trial
        return {"runs": trial[1]}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The listener calls `end` instead, since it is also told the error."""

    def end(self, trial_id: str, error: object = None) -> None:
        number, _ = trial = self.live.pop(trial_id)
        if error is None:
            self.search.end_trial(number, None)
        elif self.losses[number] < RETRIES:
            self.losses[number] += 1
            self.lost.append(trial)
        else:
            reason = f"It was lost {RETRIES + 1} times, perhaps for lack of memory.\n{error}"
            self.search.end_trial(number, reason)


class _Listener(tune.Callback):
    def __init__(self, searcher: _Searcher) -> None:
        self.searcher = searcher

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        if "metrics" in result:
            number, _ = self.searcher.live[trial.trial_id]
            self.searcher.search.report(number, result["round"], result["metrics"])

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.searcher.end(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.searcher.end(trial.trial_id, trial.get_error() or "")


def run_trials(search: Search, order: Order, workers: int, objective: str, at_once: int) -> None:
    """Run trials until the search has no more."""
    searcher = _Searcher(search)
    trainable = tune.with_resources(
        tune.with_parameters(TrialTrainable, order=order, workers=workers),
        tune.PlacementGroupFactory([order.resources.bundle] * workers),
    )
    # A trial is stopped at a quarter or at half of its rounds if it is in the worse half so far.
    asha = ASHAScheduler(
        PROGRESS,
        f"metrics/{objective}",
        "max",
        max_t=1,
        grace_period=0.25,  # type: ignore[arg-type]
        reduction_factor=2,
    )
    with TemporaryDirectory() as scratch, environment(SETTINGS):
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=asha,
                num_samples=-1,
                max_concurrent_trials=at_once,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Listener(searcher)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
