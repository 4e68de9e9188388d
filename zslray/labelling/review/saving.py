"""A review's state as an ordinary run, beside the run that it began from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from zslray.calibration.scored_pool import Labelling
from zslray.errors import InputError
from zslray.experiment.model_files import carry_backbone, write_model
from zslray.experiment.record import RUN, Outcome, RunRecord
from zslray.experiment.scoring import count_arrays
from zslray.labelling.answers import Answer
from zslray.labelling.review.pool import ANSWER, ANSWERED, ReviewedPool
from zslray.reports.predictions import labelling_notes
from zslray.reports.result import RunResult
from zslray.storage import Workspace
from zslray.storage.claims import claim
from zslray.workflows.execute import check_owner_name, run_all
from zslray.workflows.results import run_result

METRICS = ("review/accuracy", "review/accuracy_low", "review/accuracy_high")


def save_state(
    workspace: Workspace,
    pool: ReviewedPool,
    answers: Mapping[int, Answer],
    labelling: Labelling,
    name: str | None,
) -> RunResult:
    """The same answers get the same name, so saving again costs nothing."""
    base, table = pool.record, pool.given.table.copy()
    state = json.dumps([base.id, pool.given.reject, sorted(answers.items())])
    digest = hashlib.sha256(state.encode()).hexdigest()[:6]
    if name is None:
        name = f"{base.spec.name[:100]}-review-{digest}"
    elif RUN.exists(workspace.runs / name):
        raise InputError(f"The run {name!r} exists. Choose another name.")
    check_owner_name(workspace, "run", name)
    spec = base.spec.model_copy(
        update={"name": name, "refit_of": base.spec.name, "study": None, "group": None}
    )
    with claim(workspace, [name]):
        if not (record := RunRecord.start(workspace, spec)).finished:
            given = {pool.given.kept[row]: said for row, said in labelling.said.items()}
            table[ANSWER] = pd.Series(given, dtype=object)
            replace(pool.given, table=table).write(record.folder)
            write_model(record.model_folder, spec.method, labelling.model)
            carry_backbone(record.model_folder, labelling.model.schema.source, workspace)
            audit = labelling.audit.named() if labelling.audit else {}
            scores = {
                key: own[:0] for key, own in base.arrays().items() if key.startswith("scores.")
            }
            record.write_arrays(scores | count_arrays(labelling.counts()) | audit)
            metrics = {ANSWERED: float(len(answers))}
            if (accuracy := labelling.accuracy) and labelling.audit:
                metrics["review/audited"] = float(len(labelling.audit.true))
                metrics |= dict(zip(METRICS, accuracy, strict=True))
            outcome = Outcome(
                state="finished",
                metrics=metrics,
                model_schema=labelling.model.schema,
                counted=list(labelling.classes),
                notes=labelling_notes(labelling),
            )
            record.end(outcome)
    return run_result(run_all(workspace, [spec], gpus=0, in_process=True), name)
