"""Score a finished run again, under other settings or against labels, without training it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.given import is_review, recorded_reject, stored_samples, write_samples
from zslray.experiment.groups import find, resolve, seed_place
from zslray.experiment.planning import plan_run
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec
from zslray.methods.registry import FINETUNING
from zslray.readers.tables import TableLike
from zslray.storage import Workspace
from zslray.tracking.publisher import Publisher
from zslray.tracking.tracked import TrackedRun
from zslray.workflows.execute import check_owner_name, check_request, run_all
from zslray.workflows.load_model import check_method
from zslray.workflows.results import RunResult, run_result
from zslray.workflows.settings import starting_from
from zslray.workflows.truth import score_against


def evaluate(
    run: str,
    *,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    gpus: float | None = None,
    truth: TableLike | None = None,
    precision: float = 0.95,
) -> RunResult:
    """Refit only the classifier of a finished run or trial, and score it on the same split.

    The result is a run of its own, with a model, linked to the first and marked as a refit.
    A group of seeds gives a group of refits.

    With `truth`, labelled samples in a folder for each class or in a table, the run itself is
    scored against them, or its refit if `settings` or `name` ask for one. It gains the metrics
    `truth/...` and the tables `truth-...`, with the probability that gives this `precision`.
    """
    workspace = Workspace.from_environment()
    check_request(gpus)
    if not 0 < precision <= 1:
        raise InputError(
            f"precision is a share above 0 and up to 1, such as 0.95, not {precision}."
        )
    if truth is not None and (settings or name):
        run = (refit := evaluate(run, settings=settings, name=name, gpus=gpus)).name
        records = [RunRecord.open(workspace, each.name) for each in refit.runs or [refit]]
    else:
        (group := resolve(workspace, run).chosen(workspace)).refuse_folds()
        records = group.records
    if truth is not None:
        for record in records:
            score_against(workspace, record, truth, float(precision))
        with Publisher(workspace) as publisher:
            uploads = [publisher.follow(TrackedRun(record)) for record in records]
        return run_result(uploads, run)
    first = records[0].spec
    stored = named.request if name and (named := find(workspace, name)) else None
    if stored and stored.refit_of == (first.refit_of or first.name):
        settings = starting_from(stored, first.method, settings or {})
    specs = [_plan(workspace, record, settings) for record in records]
    name = _refit_name(workspace, specs) if name is None else name
    check_owner_name(workspace, "run", name)
    specs = [
        spec.model_copy(update=seed_place(name, spec.seed) if len(specs) > 1 else {"name": name})
        for spec in specs
    ]
    for record, spec in zip(records, specs, strict=True):
        if samples := stored_samples(record.folder):
            folder = RunRecord.start(workspace, spec).folder
            write_samples(folder, samples, recorded_reject(record.folder))
    return run_result(run_all(workspace, specs, gpus=gpus, in_process=True), name)


def _refit_name(workspace: Workspace, specs: Sequence[RunSpec]) -> str:
    """The same refit gets the same name, so asking again costs nothing."""
    trained = RunRecord.open(workspace, str(specs[0].refit_of))
    stem = (len(specs) > 1 and trained.spec.group) or trained.spec.name
    asked = json.dumps([trained.id, specs[0].settings], sort_keys=True)
    return f"{stem[:100]}-refit-{hashlib.sha256(asked.encode()).hexdigest()[:6]}"


def _plan(workspace: Workspace, record: RunRecord, settings: Mapping[str, Any] | None) -> RunSpec:
    run = record.spec.name
    if not record.finished:
        raise InputError(f"The run {run!r} has not finished, so it can't be refitted.")
    if record.spec.method == FINETUNING:
        raise InputError(f"{run!r} tuned a backbone. Extract its features, and train on those.")
    if is_review(record):
        raise InputError(
            f"A refit would lose the answers of {run!r}. Refit {record.spec.refit_of}."
        )
    source, changes = record.spec, dict(settings or {})
    method, before = source.trainer_type, source.config.model_dump(mode="json")
    after = method.config_type.parse(before | changes).model_dump(mode="json")
    if fixed := [k for k in after if after[k] != before[k] and k not in method.refit_settings]:
        raise InputError(
            f"Changing {fixed[0]} needs a new training. "
            f"A refit can change {', '.join(sorted(method.refit_settings))}."
        )
    trained = source.refit_of or run
    spec = plan_run(
        source.method,
        open_dataset(workspace, source.data, source.fingerprint),
        after,
        name="unnamed",
        refit_of=trained,
        **source.model_dump(include={"data", "seed", "workers", "fold", "shares"}),
    )
    check_method(RunRecord.open(workspace, trained))
    return spec
