"""What training and searching return."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from zslray.experiment.study import Choice, Gain
from zslray.reports.document import Picture, Section, html_table
from zslray.reports.result import RunResult as RunResult
from zslray.reports.result import headline, mean_result, result_of, short
from zslray.reports.study import SearchFiles, front_of, ranking, trial_table
from zslray.tracking.tracked import TrackedRun

if TYPE_CHECKING:
    from zslray.experiment.search.journal import Journal


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """A search's trials, its choice, and the choice's test scores."""

    name: str
    run_id: str | None
    objective: str
    """The one by which the winner is chosen."""
    best: dict[str, Any]
    """The chosen values of the searched settings and, if several were searched, the `method`."""
    trials: pd.DataFrame
    """number, state, error, the validation metrics and `settings.NAME`: a row for each trial, and
    one more for each further value of its refit settings."""
    metrics: dict[str, float]
    """The chosen trial's validation metrics, and the final runs' test metrics."""
    final: RunResult
    """The chosen settings, trained on all seen classes."""
    gain: Gain | None
    """Their lead over the starting settings on fresh folds; None if those could not be scored."""
    verdict: str
    """That, in one line."""
    journal: InitVar["Journal"]

    def __post_init__(self, journal: "Journal") -> None:
        # Not a field, so that `asdict` gives plain data.
        object.__setattr__(self, "_files", SearchFiles(journal.record))

    @classmethod
    def of(cls, journal: "Journal", choice: Choice, final: RunResult, run_id: str | None) -> Self:
        spec, start = journal.spec, journal.spec.arms[choice.arm].start
        points = (p for t in journal.trials("finished") if t.arm == choice.arm for p in t.points)
        scores = next(
            (p.metrics for p in points if start | p.settings == start | choice.settings),
            choice.metrics,
        )
        return cls(
            name=spec.name,
            run_id=run_id,
            objective=spec.objective,
            best=spec.shown(choice.arm, choice.settings),
            trials=trial_table(journal),
            metrics=scores | final.metrics,
            final=final,
            gain=choice.gain,
            verdict=choice.verdict(spec.objective),
            journal=journal,
        )

    @property
    def optuna(self) -> Any:
        """The `optuna.Study`, for Optuna's own plots. Changing it changes nothing in storage."""
        return vars(self)["_files"].journal.study

    @property
    def front(self) -> pd.DataFrame:
        """The rows of `trials` that no other beats in one objective and matches in the rest."""
        return front_of(self.trials, vars(self)["_files"].study.spec.objectives)

    def figures(self) -> dict[str, Picture]:
        """Optuna's plots: the history, each setting's slice, parallel coordinates, importance."""
        return {name: Picture(png) for name, png in vars(self)["_files"].figures.items()}

    def ranking(self) -> Section:
        """The best trials, for a terminal or a notebook."""
        files = vars(self)["_files"]
        return ranking(self.trials, files.study.spec, files.study.choice())

    def __repr__(self) -> str:
        best = ", ".join(f"{name}={short(value)}" for name, value in self.best.items())
        parts = [
            repr(self.name),
            f"trials={self.trials['number'].nunique()}",
            *headline(self.metrics),
        ]
        return f"StudyResult({', '.join([*parts, f'gain={self.gain}'])}, best: {best})"

    def _repr_html_(self) -> str:
        return html_table(self.ranking()) + self.final._repr_html_()


def run_result(uploads: Sequence[TrackedRun], name: str) -> RunResult:
    """The result of finished runs. `name` names several together."""
    runs = []
    for tracked in uploads:
        result = result_of([tracked.record])
        assert result
        runs.append(replace(result, run_id=tracked.run_id))
    parent = uploads[0].parent
    return mean_result(name, runs, parent.run_id if parent else None)
