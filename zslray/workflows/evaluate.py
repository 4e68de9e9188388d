"""Score a finished run again under other settings, without training it again."""

import hashlib
from collections.abc import Mapping
from typing import Any

from zslray.data.store import open_dataset
from zslray.errors import InputError
from zslray.experiment.record import RunRecord
from zslray.experiment.spec import plan_run
from zslray.storage import Workspace
from zslray.storage.claims import claim
from zslray.tracking.publisher import Publisher
from zslray.workflows.execute import check_request, execute
from zslray.workflows.results import RunResult, run_result


def evaluate(
    run: str,
    *,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    gpus: float | None = None,
) -> RunResult:
    """Refit only the classifier of a finished run or trial, and score it on the same split.

    The result is a run of its own, with a model, linked to the first and marked as a refit.
    """
    workspace = Workspace.from_environment()
    check_request(gpus)
    record = RunRecord.open(workspace, run)
    if not record.finished:
        raise InputError(f"The run {run!r} has not finished, so it can't be refitted.")
    source, changes = record.spec, dict(settings or {})
    method, before = source.trainer_type, source.config.model_dump(mode="json")
    after = method.config_type.parse(before | changes).model_dump(mode="json")
    if fixed := [k for k in after if after[k] != before[k] and k not in method.refit_settings]:
        raise InputError(
            f"Changing {fixed[0]} needs a new training. "
            f"A refit can change {', '.join(sorted(method.refit_settings))}."
        )
    trained = source.refit_of or run
    # The same refit gets the same name, so asking again costs nothing.
    digest = hashlib.sha256(repr((record.id, after)).encode()).hexdigest()[:6]
    spec = plan_run(
        source.method,
        open_dataset(workspace, source.data, source.fingerprint),
        after,
        name=f"{trained[:100]}-refit-{digest}" if name is None else name,
        refit_of=trained,
        **source.model_dump(include={"data", "seed", "workers", "fold", "shares"}),
    )
    RunRecord.open(workspace, trained)
    with claim(workspace, [spec.name]), Publisher(workspace) as publisher:
        pages = execute(publisher, [spec], "process", gpus)
    return run_result(pages, spec.name)
