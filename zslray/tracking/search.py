"""What a search's MLflow run shows, and the runs under it."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from zslray.data.dataset import Dataset
from zslray.experiment.groups import RunGroup
from zslray.experiment.planning import plan_in_study
from zslray.experiment.record import Outcome, Round, RunRecord
from zslray.experiment.search.journal import Journal
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import Choice, merit
from zslray.reports.result import short
from zslray.reports.study import study_artifacts
from zslray.tracking.publisher import Publisher
from zslray.tracking.tracked import Scored, Tracked, TrackedGroup, TrackedRun, spec_tags


class TrackedSearch(TrackedGroup):
    def __init__(
        self,
        journal: Journal,
        dataset: Dataset,
        varied: Sequence[list[str]],
        scored: Scored,
        publisher: Publisher,
    ) -> None:
        """`varied` are the settings that each arm draws."""
        self._findings: list[str] = []
        self._scored, self._earlier = scored, journal.record.choice()
        self.journal, self.publisher, spec = journal, publisher, journal.spec
        several = len(spec.arms) > 1
        # Another method, or a function, may draw any setting, so then none is shown as fixed.
        drawn = [*spec.base.settings, "method"] if several else spec.arms[0].space
        # It shows its final runs' test scores, so it gets their tags.
        final = plan_in_study(spec.base, dataset, {})
        group = RunGroup(spec.name, "search", [], journal.record)
        super().__init__(group, list(drawn or spec.base.settings), spec=final)
        spans = {
            re.sub(r"[^\w./ -]", " ", f"space.{journal.prefix(place)}{name}"): str(span)
            for place, arm in enumerate(spec.arms)
            for name, span in (arm.space or {}).items()
        }
        # A parameter can't change, so the tags say how far a space has grown.
        self.params, self.tags = self.params | spans, self.tags | spans
        self.params |= {"objective": spec.objective, "folds": spec.folds}
        self.objective, self.write_artifacts = spec.objective, self._write_artifacts
        self.varied = ["method"] * several + list(dict.fromkeys(k for own in varied for k in own))
        self._trials: dict[int | None, Tracked] = {}

    def rounds(self, after: int) -> list[Round]:
        """The best score so far, over the number of trials ended."""
        objective, best, metrics, curve = self.journal.spec.objective, -math.inf, {}, []
        for count, trial in enumerate(self.journal.ended(), 1):
            if trial.state == "finished" and (score := merit(objective, trial.metrics)) > best:
                best, metrics = score, {objective: trial.metrics[objective]}
            if count > after:
                curve.append(Round(number=count, metrics=metrics, time=trial.time))
        return curve

    def description(self) -> list[str]:
        table = [f"[The table of trials]({self.table_link})"] if self.table_link else []
        return [*self._findings, *table, *self.notes]

    def follow(self, number: int, records: list[RunRecord]) -> None:
        """Upload a trial, with its folds."""
        folds = RunGroup(self.journal.spec.trial_name(number), "trial", records)
        alone = len(records) == 1
        trial = TrackedRun(records[0], self) if alone else TrackedGroup(folds, ["fold"], self)
        trial.scored = self._scored
        self._trials[number] = self.publisher.follow(trial)
        for record in () if alone else records:
            self.publisher.follow(TrackedRun(record, trial, "fold"))

    def follow_refits(self, number: int, outcome: Outcome) -> None:
        """Each is a run beside its trial, so that the table and the charts compare them all."""
        trial = self._trials[number]
        refits = zip(trial.spec.refits, outcome.refits, strict=False)
        for place, (changes, scores) in enumerate(refits, 1):
            ending = (
                {"metrics": outcome.metrics | scores}
                if scores
                else {"metrics": {}, "state": "failed"}
            )
            refit = Tracked(
                id=f"{trial.id}-refit{place}",
                name=f"{trial.name}-refit{place}",
                created=trial.created,
                spec=trial.spec,
                params=trial.params | changes,
                tags=trial.tags | {"kind": "refit", "refit": "true", "refit_of": trial.name},
                parent=self,
                ending=outcome.model_copy(update=ending),
                scored=self._scored,
            )
            self.publisher.follow(refit)

    def end(self, choice: Choice, final: RunSpec, summary: Outcome) -> None:
        spec = self.journal.spec
        self.tags |= spec_tags(final, "search") | {"best.runs": ", ".join(choice.runs)}
        best = spec.shown(choice.arm, choice.settings)
        self.tags |= {f"best.{k}": str(v) for k, v in ({"trial": choice.trial} | best).items()}
        earlier, runs = self._earlier or choice, self.publisher.workspace.runs
        aside = (RunRecord.whole(runs / run) for run in earlier.runs if run not in choice.runs)
        replaced = [record for record in aside if record]
        finals = {record.id: False for record in replaced}
        finals |= {RunRecord.at(runs / run).id: True for run in choice.runs}
        points = ((self._point_id(earlier), False), (self._point_id(choice), True))
        self.chosen = finals | {point: is_chosen for point, is_chosen in points if point}
        self._findings = _findings(choice, spec.objective, best, summary.metrics, bool(replaced))
        gain = choice.gain._asdict() if choice.gain else {}
        metrics = summary.metrics | {f"gain/{name}": value for name, value in gain.items()}
        # A cost that was the objective stays the best trial's.
        metrics.pop(spec.objective, None)
        ended = max(summary.time, *(trial.time for trial in self.journal.ended()))
        self.ending = summary.model_copy(update={"metrics": metrics, "time": ended})

    def _point_id(self, choice: Choice) -> str | None:
        """Of the run that shows the chosen settings: a trial, or one of its refits."""
        if (trial := self._trials.get(choice.trial)) is None:
            return None
        refits = enumerate(trial.spec.refits, 1)
        same = (place for place, changes in refits if changes.items() <= choice.settings.items())
        return f"{trial.id}-refit{place}" if (place := next(same, 0)) else trial.id

    def _write_artifacts(self, directory: Path) -> None:
        if choice := self.journal.record.choice():
            settings = self.journal.spec.arms[choice.arm].start | choice.settings
            (directory / "best.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        study_artifacts(self.journal, directory)


def _findings(
    choice: Choice,
    objective: str,
    best: Mapping[str, object],
    metrics: Mapping[str, float],
    replaces: bool,
) -> list[str]:
    """Paragraphs of Markdown. The dashboard folds away all but the first five lines."""
    names = [name for name in ("zsl", "harmonic", "seen") if f"test/{name}" in metrics][:2]
    scores = ", ".join(f"{name} **{metrics[f'test/{name}']:.1f}**" for name in names)
    settings = ", ".join(_code(f"{name}={short(value)}") for name, value in best.items())
    tested = f" On test: {scores}." if scores else ""
    replaced = " That replaces what was tested before the search was extended." if replaces else ""
    return [
        f"{choice.verdict(objective)}{tested} Chosen: {settings}.",
        f"Trained in full as {_code(', '.join(choice.runs))}.{replaced}",
    ]


def _code(text: str) -> str:
    """Users' text, as Markdown that stays text."""
    return "`" + re.sub(r"[`\s]+", " ", text) + "`"
