"""Search methods' settings on validation classes, confirm the best, and test it once."""

import logging
import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslray.background import every
from zslray.data.dataset import Dataset
from zslray.errors import InputError, unknown
from zslray.experiment.planning import plan_in_study
from zslray.experiment.study import Conduct, StudyRecord
from zslray.methods.own import Method, method_name
from zslray.progress import progress
from zslray.storage import Workspace
from zslray.workflows import execute
from zslray.workflows.results import StudyResult, run_result
from zslray.workflows.spaces import (
    Objective,
    SpaceLike,
    check_objective,
    check_space,
    parse_duration,
)
from zslray.workflows.study_plan import first_settings, plan_study, stored_spec
from zslray.workflows.train import named_dataset

if TYPE_CHECKING:
    from zslray.workflows.search import Search

log = logging.getLogger(__name__)

PRUNERS = ("asha", "none")


def tune(
    space: SpaceLike | Sequence[SpaceLike] | None = None,
    data: str | Dataset | None = None,
    *,
    trials: int | None = None,
    method: Method | None = None,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    name: str | None = None,
    workers: int | None = None,
    gpus: float | None = None,
    objective: Objective | None = None,
    folds: int | None = None,
    time_budget: str | float | timedelta | None = None,
    patience: int | None = None,
    parallel: int | None = None,
    sampler: Any = None,
    pruner: str | None = None,
    start_from: str | Sequence[Mapping[str, Any]] | None = None,
    callbacks: Sequence[Any] = (),
) -> StudyResult:
    """Search on validation classes, confirm the best on fresh ones, then train and test it.

    Args:
        space: A built-in space's name, a YAML file, a dictionary of the same form, or, with
            `method`, a dictionary of ranges or an Optuna define-by-run function. A subclass of a
            built-in method, or its `module:Class`, stands for that method's space. A list of
            these searches several methods as one study.
        data: A stored data set's name, or a Dataset.
        trials: How many trials the study should have in all: 20, unless another limit is given.
        method: The method, as in `train`, if the space does not name it.
        recipe: What trials start from, as in `train`.
        settings: Changes to the recipe. A setting given here is not searched.
        seed: Seeds the search, its trials and the first final run; by default 0.
        seeds: How many final runs to train; by default one.
        name: Giving a name again resumes or extends that study. What is not given is then as it
            was, the space and the data too.
        workers: How many data-parallel workers train each trial; by default one.
        gpus: Each worker's share of a GPU; by default 1 if there is any.
        objective: A validation metric to maximise, or `time/seconds` to minimise; a list of them,
            of which the first chooses the winner; or a function of a trial's metrics, to
            maximise. By default the space's, or `val/zsl`.
        folds: Over how many sets of validation classes a trial is averaged; by default one.
        time_budget: Seconds, or such as "2h". Trials start in its first three quarters.
        patience: No trial starts once so many in a row have brought nothing better.
        parallel: The most trials at once, up to which a cluster grows: by default a quarter of
            the trials, at least 4, and every GPU that the cluster already has.
        sampler: "tpe" (the default), "random", "gp", or any Optuna sampler.
        pruner: "asha" (the default) or "none".
        start_from: A study whose best settings to try first, or a list of settings.
        callbacks: Each is called with the Optuna study and an ended trial, and may stop the study.
    """
    workspace = Workspace.from_environment()
    unlimited = {"trials": trials and min(trials, 1), "patience": patience and min(patience, 1)}
    execute.check_request(gpus, seeds=seeds, workers=workers, folds=folds, parallel=parallel)
    execute.check_request(None, **unlimited)
    asked = _conduct(time_budget, sampler, pruner)
    spaces = [space] if isinstance(space, str) or not isinstance(space, Sequence) else space
    known = StudyRecord.find(workspace, name) if name else None
    data = known.base.data if known and data is None else data
    if data is None or not (known or space):
        raise InputError("Give a method or a space, and a data set; or the name of a study.")
    data, dataset = named_dataset(workspace, data)
    name = execute.new_name("search") if name is None else name
    execute.check_owner_name(workspace, "study", name)

    with execute.running(workspace, [name], gpus) as runner:
        record = StudyRecord.find(workspace, name)
        spec, suggests = plan_study(
            workspace,
            dataset,
            stored_spec(workspace, record) if record else None,
            [each for each in spaces if each is not None],
            method=None if method is None else method_name(method),
            recipe=recipe,
            settings=settings or {},
            objective=objective,
            folds=folds,
            name=name,
            data=data,
            seed=seed,
            workers=workers,
        )
        check_objective(spec, dataset)
        varied = [check_space(*pair, dataset) for pair in zip(spec.arms, suggests, strict=True)]
        conduct = record.conduct if record else Conduct()
        added = first_settings(workspace, spec, suggests, start_from) if start_from else []
        firsts = conduct.firsts + [first for first in added if first not in conduct.firsts]
        conduct = conduct.changed(
            trials=trials, patience=patience, seeds=seeds, firsts=firsts, **asked
        )
        most = conduct.most_trials
        # Trials that run together can't learn from each other, so by default few do.
        at_once = int(min(most, parallel or max(4, (64 if most == math.inf else most) // 4)))
        bases = [arm.base for arm in spec.arms]
        if is_new := record is None:
            # A search that the cluster refuses leaves nothing behind.
            runner.use_ray(bases, at_once)
        from zslray.experiment.search.journal import Journal
        from zslray.experiment.search.proposing import Proposer
        from zslray.workflows.search import Search

        record = record or StudyRecord.new(workspace.studies / name, spec=spec, conduct=conduct)
        journal = Journal(record.model_copy(update={"spec": spec, "conduct": conduct}))
        proposer = Proposer(journal, suggests, None if isinstance(sampler, str) else sampler)
        function = objective if callable(objective) else None
        search = Search(proposer, varied, dataset, runner, function, callbacks)
        proposer.widen()
        if journal.record != record:
            journal.record.stored()
        if running := journal.trials("running"):
            log.info("Resuming %s: %d trials go on.", name, len(running))
        starts = [
            [plan_in_study(base, dataset, {}, fold=fold) for fold in range(spec.folds)]
            for base in bases
        ]
        search.tracked.notes = execute.leak_warnings(starts[0], dataset)
        search.publish()
        if first := next(filter(None, trainings := search.trainings()), None):
            if not is_new:
                runner.use_ray(bases, at_once)
            for own, keys in zip(starts, varied, strict=True):
                # The rounds that no searched setting affects are trained once for each fold.
                if set(keys) <= own[0].trainer_type.late_settings and journal.trials("running"):
                    runner.share_stages(record.folder, own)
            _launch(search, chain([first], trainings), gpus, at_once, fill_gpus=parallel is None)
        finals = [tracked.record for tracked in search.finals]
        execute.check_finished(finals)
        choice = record.choice()
        assert choice
        search.tracked.end(choice, finals[0].spec, execute.summary_of(search.finals))
    final = run_result(search.finals, choice.final_name(name))
    return StudyResult(journal, choice, final, search.tracked.run_id)


def _conduct(time_budget: Any, sampler: Any, pruner: str | None) -> dict[str, Any]:
    """Those of a command's options that a study keeps. None was not asked for."""
    if sampler is not None:
        from zslray.experiment.search.proposing import SAMPLERS, is_sampler

        if not is_sampler(sampler):
            raise unknown("sampler", str(sampler), SAMPLERS)
    if pruner not in (None, *PRUNERS):
        raise unknown("pruner", str(pruner), PRUNERS)
    seconds = None if time_budget is None else parse_duration(time_budget)
    return {
        "seconds": seconds,
        "pruner": pruner,
        "sampler": sampler if isinstance(sampler, str) else None,
    }


def _launch(
    search: "Search", trainings: Any, gpus: float | None, at_once: int, fill_gpus: bool
) -> None:
    from zslray.runtime.cluster import plan_demand
    from zslray.runtime.launcher import launch

    spec, demand = search.spec, plan_demand(search.spec.base.workers, gpus, at_once)
    # Spare cores become threads, but a spare GPU would be idle.
    if demand.gpus and fill_gpus:
        at_once = max(at_once, demand.places())
    most = search.conduct.most_trials
    with (
        progress(spec.name, int(most) if math.isfinite(most) else None) as update,
        every(1, lambda: update(len(search.journal.ended()))),
    ):
        launch(search.workspace, trainings, demand, at_once)
