"""What a table says of a run beside its scores: what helped it, and what the metrics mean."""

from collections.abc import Iterable, Mapping, Sequence

from zslray.reports.result import RunResult

MARKS = {
    "oracle prior": "The method was given the pool's true class shares.",
    "pool=unseen": "The method was told which samples are unseen, which flatters harmonic.",
    "pool=mixed": "The method learnt from unlabelled samples of seen and unseen classes.",
    "shots": "The method was given labelled samples of unseen classes, which were not scored.",
    "fine-tuned": "The features' backbone was tuned on images of the seen classes.",
    "refit": "Scored from another run's weights, with settings applied after its training.",
    "winner": "The trial whose settings the search chose.",
}
MEANINGS = {
    "zsl": "Accuracy on unseen classes, when only those can be chosen.",
    "unseen": "Accuracy on unseen classes, when any class can be chosen.",
    "seen": "Accuracy on seen classes, when any class can be chosen.",
    "harmonic": "The harmonic mean of seen and unseen, which is high only if both are.",
    "ausuc": "The area under the curve of unseen against seen, over every margin between them.",
    "prior/tv": "How far the estimated class shares are from the true ones, from 0 to 1.",
}
ACCURACY_NOTE = (
    "Per-class mean top-1 accuracy in percent; ± is the standard deviation over seeds, if any."
)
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
        "winner": run.won,
    }
    return [mark for mark in MARKS if applies.get(mark) and mark not in without]


def legend(runs: Iterable[RunResult], without: Iterable[str] = ()) -> list[str]:
    used = {mark for run in runs for mark in marks(run, without)}
    return [f"{mark}: {meaning}" for mark, meaning in MARKS.items() if mark in used]


def how_scored(runs: Sequence[RunResult], unit: str = " in percent, averaged over classes") -> str:
    """A sentence that suits a caption."""
    split = "Test" if runs[0].scored_on == "test" else "Validation"
    seeds = " or ".join(map(str, sorted({len(run.each_seed) for run in runs})))
    spread = "one seed" if seeds == "1" else f"mean ± standard deviation over {seeds} seeds"
    return f"{split} scores{unit}: {spread}."


def starting_points(recipes: Mapping[str, str | None]) -> str:
    """From each method's recipe, if it had one."""
    starts = (f"{method} from {recipe or 'its defaults'}" for method, recipe in recipes.items())
    return f"Settings start for {'; '.join(starts)}."


def where(facts: Mapping[str, Sequence[str]]) -> str:
    """Each data set's facts as one text, which names the data sets if not all have a fact."""
    places: dict[str, list[str]] = {}
    for data, own in facts.items():
        for fact in own:
            places.setdefault(fact, []).append(data)
    return ", ".join(
        fact if len(names) == len(facts) else f"{fact} ({', '.join(names)})"
        for fact, names in places.items()
    )
