"""From a request to the spec of a run, checked before anything starts."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from zslray.data.dataset import Dataset
from zslray.data.tuned import is_tuned
from zslray.errors import InputError
from zslray.experiment.protocol import Problem, build_problem, choose_pool
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import StudySpec, Trial
from zslray.methods.own import source_digest
from zslray.methods.registry import find_method
from zslray.readers.classes.shares import GIVEN, given_shares, read_shares
from zslray.storage import check_name


def plan_run(
    method: str, dataset: Dataset, settings: Mapping[str, Any], *, name: str, data: str, **more: Any
) -> RunSpec:
    """Check a request against its data set, and fill in the defaults. `more` goes to RunSpec."""
    trainer_type = find_method(method)
    if isinstance(prior := settings.get("prior"), Mapping | pd.Series):
        more["shares"], settings = given_shares(prior, dataset), {**settings, "prior": GIVEN}
    config = trainer_type.config_type.parse(settings)
    pool = choose_pool(dataset, config, more.get("fold"))
    if config.given_prior not in (None, "oracle") and more.get("shares") is None:
        more["shares"] = read_shares(str(config.given_prior), dataset)
    spec = RunSpec(
        name=check_name("run", name),
        method=method,
        settings=config.model_dump(mode="json") | {"pool": pool},
        data=data,
        fingerprint=dataset.fingerprint,
        source=source_digest(trainer_type),
        tuned=dataset.source.backbone if is_tuned(dataset.source.revision) else None,
        **more,
    )
    if spec.seed < 0:
        raise InputError(f"A seed is 0 or more, not {spec.seed}.")
    if spec.oracle and spec.fold is not None:
        raise InputError("A validation run never sees test scores: drop --oracle or --validate.")
    trainer_type.check(problem_of(spec, dataset).task.schema)
    return spec


def problem_of(spec: RunSpec, dataset: Dataset) -> Problem:
    features = spec.trainer_type.features
    return build_problem(dataset, features, spec.config, spec.seed, spec.fold, spec.shares)


def plan_in_study(
    base: RunSpec, dataset: Dataset, drawn: Mapping[str, Any], **more: Any
) -> RunSpec:
    """A run of the study that `base` is named after."""
    given = base.model_dump(include={"name", "data", "seed", "workers"}) | {"study": base.name}
    given |= {} if "prior" in drawn else {"shares": base.shares}
    settings = {**base.config.model_dump(mode="json"), **drawn}
    return plan_run(base.method, dataset, settings, **given | more)


def plan_trial(study: StudySpec, dataset: Dataset, trial: Trial) -> list[RunSpec]:
    group = study.trial_name(trial.number) if study.folds > 1 else None
    more = {"group": group, "refits": [refit.settings for refit in trial.refits]}
    return [
        plan_in_study(
            study.arms[trial.arm].base, dataset, trial.settings, name=name, fold=f, **more
        )
        for f, name in enumerate(study.trial_names(trial.number))
    ]
