"""The one kind of result: what `train` returns, and what reports, sweeps and `compare` read."""

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from statistics import stdev
from typing import Any, Protocol

import numpy as np
import pandas as pd

from zslray.errors import InputError
from zslray.experiment.outcomes import joint_outcome
from zslray.experiment.record import RunRecord, mean_metrics
from zslray.experiment.truth import Truth, summary
from zslray.reports.canvas import png_of
from zslray.reports.document import Picture, Section, html_table

MAIN_METRICS = ("zsl", "harmonic")
DECIMALS = {"prior/tv": 3, "time/seconds": 0, "memory/peak_gb": 2, "rank": 2}


class Files(Protocol):
    """Where a result's tables and figures come from: its record, or MLflow."""

    def tables(self) -> dict[str, pd.DataFrame]: ...

    def figures(self) -> dict[str, bytes]: ...

    def predictions(self) -> pd.DataFrame | None: ...


@dataclass(frozen=True, repr=False)
class RunResult:
    """One run's results, or the means of several seeds', whose tables are then the first's."""

    name: str
    run_id: str | None
    """MLflow's id; None if MLflow could not be reached."""
    metrics: dict[str, float]
    prior: dict[str, float] | None
    """The class shares that the method assumed in the end."""
    notes: tuple[str, ...] = ()
    """What a reader of the metrics should know."""
    std: dict[str, float] = field(default_factory=dict)
    """The metrics' sample standard deviations over several seeds."""
    runs: tuple["RunResult", ...] = ()
    """Each seed's own result, if there are several."""
    method: str = ""
    data: str = ""
    fingerprint: str = ""
    seed: int = 0
    scored_on: str = "test"
    """`test`, or which validation samples."""
    settings: dict[str, Any] = field(default_factory=dict)
    """With `workers`, and digests of the prior's `shares` and a user's `source` where there are."""
    refitted: bool = False
    study: str | None = None
    """The search or the sweep that it belongs to."""
    hardware: str | None = None
    group: str | None = field(default=None, kw_only=True)
    """The seeds, or the trial's folds, that it is one of."""
    over_folds: bool = field(default=False, kw_only=True)
    """Whether it is a trial's mean over folds, which were scored on different samples."""
    won: bool = field(default=False, kw_only=True)
    """Whether it is the trial that its search chose."""
    verdict: str | None = field(default=None, kw_only=True)
    """What its search gained, in one line."""
    files: InitVar[Files | None] = None

    def __post_init__(self, files: Files | None) -> None:
        # Not a field, so that `asdict` gives plain data.
        object.__setattr__(self, "files", files)

    @property
    def each_seed(self) -> tuple["RunResult", ...]:
        return self.runs or (self,)

    @property
    def pool(self) -> str:
        """What its pool held: `none`, `unseen` or `mixed`."""
        return str(self.settings["pool"])

    @property
    def is_scored(self) -> bool:
        """Whether its data set had labelled samples to score it on."""
        return self.key("zsl") in self.metrics or self.key("seen") in self.metrics

    @property
    def is_trial(self) -> bool:
        """Whether it is a search's trial. A sweep's cells are groups of seeds, even of one."""
        return self.scored_on != "test" and self.study is not None and self.group is None

    def key(self, metric: str) -> str:
        """A score's key in `metrics`, such as `test/zsl` for `zsl`."""
        return f"{'test' if self.scored_on == 'test' else 'val'}/{metric}"

    def text(self, key: str) -> str:
        """A metric as a table shows it; empty if there is none."""
        return mean_text(key, self.metrics.get(key), self.std.get(key))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Its tables by name, such as `accuracy` and `confusion-all`."""
        return self._files.tables() if self._files else {}

    def figures(self) -> dict[str, Picture]:
        """Its figures by name, as PNG files that a notebook shows."""
        found = self._files.figures() if self._files else {}
        return {name: Picture(png) for name, png in found.items()}

    def predictions(self) -> pd.DataFrame:
        """A row for each scored sample: its class, and the classes that the model chose."""
        if (found := self._files.predictions() if self._files else None) is None:
            raise InputError(
                f"The predictions of {self.name} are neither in this storage nor in MLflow. "
                "Run its command again where it was trained, which uploads them."
            )
        return found

    @property
    def _files(self) -> Files | None:
        files: Files | None = vars(self)["files"]
        return files

    def __repr__(self) -> str:
        seeds = [f"seeds={len(self.runs)}"] if self.runs else []
        return f"RunResult({', '.join([repr(self.name), *seeds, *headline(self.metrics)])})"

    def _repr_html_(self) -> str:
        rows = [{"metric": key, "value": self.text(key)} for key in self.metrics]
        return html_table(Section.of(self.name, rows, self.notes))


@dataclass(frozen=True)
class RecordFiles:
    record: RunRecord

    def tables(self) -> dict[str, pd.DataFrame]:
        # Imported here and below, since matplotlib takes a second.
        from zslray.reports.run import run_tables

        truth = Truth.read(self.record.folder)
        return run_tables(self.record) | (truth.tables() if truth else {})

    def figures(self) -> dict[str, bytes]:
        from zslray.reports.run import run_figures

        return {name: png_of(figure) for name, figure in run_figures(self.record)}

    def predictions(self) -> pd.DataFrame:
        outcome, arrays = self.record.outcome(), self.record.arrays()
        assert outcome and outcome.model_schema
        names, labels = np.array(outcome.model_schema.classes, object), arrays["scores.labels"]
        columns = {"class": names[labels], "unseen": labels >= outcome.model_schema.seen_count}
        # A stored run may lack the last three, and then has no interval for ausuc.
        for choice in ("zsl", "generalised", "best_seen", "best_unseen", "lead"):
            if (values := arrays.get(f"scores.{choice}")) is not None:
                columns[choice] = values if choice == "lead" else names[values]
        return pd.DataFrame(columns)


def result_of(records: Sequence[RunRecord], name: str | None = None) -> RunResult | None:
    """The result of a run, or of a trial's folds, if it has finished."""
    spec, alone = records[0].spec, len(records) == 1
    outcome = records[0].outcome() if alone else joint_outcome(records)
    if outcome is None or outcome.state != "finished":
        return None
    truth = summary(records[0].folder)
    return RunResult(
        name=name or spec.name,
        run_id=None,
        metrics=outcome.metrics | truth.get("metrics", {}),
        prior=outcome.prior,
        notes=(*outcome.notes, *truth.get("notes", ())),
        method=spec.method,
        data=spec.data,
        fingerprint=spec.fingerprint,
        seed=spec.seed,
        scored_on=scored_on(spec.split, spec.fold if alone else None, spec.study),
        settings=spec.settings | {"workers": spec.workers} | spec.digests(),
        refitted=spec.refit_of is not None,
        study=spec.study,
        group=spec.group if alone else None,
        over_folds=not alone,
        hardware=outcome.hardware,
        files=RecordFiles(records[0]) if alone else None,
    )


def mean_result(name: str, runs: Sequence[RunResult], run_id: str | None = None) -> RunResult:
    """Several seeds' results as one. One seed's stays as it is."""
    if len(runs) == 1:
        return runs[0]
    means = mean_metrics([run.metrics for run in runs])
    return replace(
        runs[0],
        name=name,
        run_id=run_id,
        metrics=means,
        prior=mean_metrics([run.prior or {} for run in runs]) or None,
        std={key: stdev(run.metrics[key] for run in runs) for key in means},
        runs=tuple(runs),
    )


def scored_on(split: str, fold: object, study: str | None) -> str:
    which = f"the mean over the folds of {study}" if fold is None else f"fold {fold}"
    return split if split == "test" else f"validation, {which}"


def mean_text(metric: str, mean: float | None, deviation: float | None = None) -> str:
    """A spread that rounds to 0 is left out, as for a method without randomness."""
    decimals = DECIMALS.get(metric, 1)
    spread = f" ± {deviation:.{decimals}f}" if deviation and round(deviation, decimals) > 0 else ""
    return "" if pd.isna(mean) else f"{mean:.{decimals}f}{spread}"


def headline(metrics: Mapping[str, float]) -> list[str]:
    wanted = (f"{split}/{name}" for split in ("val", "test") for name in MAIN_METRICS)
    return [f"{key}={metrics[key]:.1f}" for key in (*wanted, "truth/accuracy") if key in metrics]


def settings_text(settings: Mapping[str, Any], without: Sequence[str] = ()) -> str:
    return ", ".join(f"{k}={short(value)}" for k, value in settings.items() if k not in without)


def short(value: object) -> str:
    """A setting's value, without the digits that a sampler leaves."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
