"""A review's state as an ordinary run, beside the run that it began from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from zslray.calibration.scored_pool import ScoredPool
from zslray.errors import InputError
from zslray.experiment.given import ANSWERED, is_review, stored_samples, write_samples
from zslray.experiment.model_files import carry_backbone, write_model
from zslray.experiment.pool import RunPool, write_scores
from zslray.experiment.record import Outcome, RunRecord
from zslray.experiment.scoring import count_arrays
from zslray.labelling.answers import Answer
from zslray.labelling.audit import Audit, AuditedPool, accuracy_of, audit_notes, with_audit
from zslray.methods.model import Among
from zslray.reports.result import RunResult
from zslray.storage.claims import claim
from zslray.workflows.execute import check_owner_name, run_all
from zslray.workflows.results import run_result

METRICS = ("review/accuracy", "review/accuracy_low", "review/accuracy_high")


def save_state(
    pool: RunPool, answers: Mapping[int, Answer], scored: ScoredPool, name: str | None
) -> RunResult:
    """The same answers get the same name, so saving again costs nothing."""
    workspace, base = pool.workspace, pool.record
    state = json.dumps([base.id, pool.reject, sorted(answers.items())])
    digest = hashlib.sha256(state.encode()).hexdigest()[:6]
    if name is None:
        name = f"{base.spec.name[:100]}-review-{digest}"
    elif (found := RunRecord.find(workspace, name)) and not _is_begun(found, pool, scored):
        raise InputError(f"The run {name!r} exists. Choose another name.")
    check_owner_name(workspace, "run", name)
    spec = base.spec.model_copy(
        update={"name": name, "refit_of": base.spec.name, "study": None, "group": None}
    )
    with claim(workspace, [name]):
        if not (record := RunRecord.start(workspace, spec)).finished:
            _write(record, pool, scored, len(answers))
    return run_result(run_all(workspace, [spec], gpus=0, in_process=True), name)


def _is_begun(record: RunRecord, pool: RunPool, scored: ScoredPool) -> bool:
    """Whether it is an earlier try at this save, such as one that met a full disk."""
    if record.spec.refit_of != pool.spec.name:
        return False
    if not is_review(record):
        return not record.finished
    saved = stored_samples(record.folder)
    labels = saved.take(saved.kept).labels if saved else ()
    return {row: name for row, name in enumerate(labels) if name} == scored.said


def as_saved(run: RunPool, among: Among | None, reject: float | None) -> ScoredPool:
    """A run's scored pool. That of a saved review has its answers and its audit."""
    scored = replace(run.scored(among), reject=run.reject if reject is None else reject)
    if not is_review(run.record):
        return scored
    outcome, audit = run.record.outcome(), Audit.among(run.record.arrays())
    assert outcome and outcome.counted
    # The audit numbers the classes as the review did, so it is void among other candidates.
    if scored.classes == tuple(outcome.counted[: len(scored.classes)]):
        scored = replace(scored, classes=tuple(outcome.counted))
        scored = with_audit(scored, audit) if audit else scored
    return scored.answered({row: name for row, name in enumerate(run.samples.labels) if name})


def _write(record: RunRecord, pool: RunPool, scored: ScoredPool, answered: int) -> None:
    kept = pool.given.kept
    said = {kept[row]: name for row, name in scored.said.items()}
    write_samples(record.folder, pool.given, pool.reject, said)
    write_scores(record.folder, scored)
    write_model(record.model_folder, record.spec.method, scored.model)
    carry_backbone(record.model_folder, scored.model.schema.source, pool.workspace)
    before = pool.record.arrays()
    arrays = {key: own[:0] for key, own in before.items() if key.startswith("scores.")}
    metrics = {ANSWERED: float(answered)}
    if isinstance(scored, AuditedPool):
        arrays |= scored.audit.named()
        metrics["review/audited"] = float(len(scored.audit.true))
        metrics |= dict(zip(METRICS, accuracy_of(scored) or (), strict=True))
    record.write_arrays(arrays | count_arrays(scored.counts()))
    outcome = Outcome(
        state="finished",
        metrics=metrics,
        model_schema=scored.model.schema,
        counted=list(scored.classes),
        notes=audit_notes(scored),
    )
    record.end(outcome)
