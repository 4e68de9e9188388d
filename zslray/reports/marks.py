"""What a table says of a run beside its scores: what helped it, and what the metrics mean."""

from collections.abc import Iterable

from zslray.reports.result import RunResult

MARKS = {
    "oracle prior": "The method was given the pool's true class shares.",
    "pool=unseen": "The method was told which samples are unseen, which flatters harmonic.",
    "pool=mixed": "The method learnt from unlabelled samples of seen and unseen classes.",
    "shots": "The method was given labelled samples of unseen classes, which were not scored.",
    "fine-tuned": "The features' backbone was tuned on images of the seen classes.",
    "refit": "Scored from another run's weights, with settings applied after its training.",
}
MEANINGS = {
    "zsl": "Accuracy on unseen classes, when only those can be chosen.",
    "unseen": "Accuracy on unseen classes, when any class can be chosen.",
    "seen": "Accuracy on seen classes, when any class can be chosen.",
    "harmonic": "The harmonic mean of seen and unseen, which is high only if both are.",
    "ausuc": "The area under the curve of unseen against seen, over every margin between them.",
    "prior/tv": "How far the estimated class shares are from the true ones, from 0 to 1.",
}
ACCURACY_NOTE = "Per-class mean top-1 accuracy in percent; mean ± standard deviation over seeds."
ORACLE_NOTE = (
    "Best on test is an oracle figure: each metric's best test score over the scored rounds."
)


def marks(run: RunResult, without: Iterable[str] = ()) -> list[str]:
    """Those of MARKS that apply to a run."""
    settings = run.settings
    applies = {
        "oracle prior": run.pool != "none" and settings.get("prior") == "oracle",
        f"pool={run.pool}": True,
        # MLflow keeps settings as text.
        "shots": str(settings.get("shots", 0)) != "0",
        "fine-tuned": "tuned" in settings,
        "refit": run.refitted,
    }
    return [mark for mark in MARKS if applies.get(mark) and mark not in without]


def was_told(run: RunResult) -> bool:
    """Whether it had the unseen classes' labels or true shares, which others had to do without."""
    return not {"oracle prior", "shots"}.isdisjoint(marks(run))


def legend(runs: Iterable[RunResult], without: Iterable[str] = ()) -> list[str]:
    used = {mark for run in runs for mark in marks(run, without)}
    return [f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used]
