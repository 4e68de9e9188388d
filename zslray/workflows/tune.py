"""Search a method's settings on validation classes, then test the best once."""

import logging
import math
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslray.background import every
from zslray.data.dataset import Dataset
from zslray.errors import TrainingError
from zslray.experiment.groups import resolve, seed_places
from zslray.experiment.planning import plan_in_study, plan_run, plan_trial
from zslray.experiment.space import Space, Suggest
from zslray.experiment.study import Choice, Extent, StudyRecord, StudySpec
from zslray.methods.own import Method, method_name
from zslray.progress import progress
from zslray.storage import Workspace
from zslray.storage.records import refuse_differences
from zslray.tracking.tracked import TrackedRun
from zslray.workflows import execute
from zslray.workflows.results import StudyResult, run_result
from zslray.workflows.settings import resolve_settings, starting_from
from zslray.workflows.spaces import (
    SpaceLike,
    check_objective,
    check_space,
    parse_duration,
    parse_objective,
    read_space,
)
from zslray.workflows.train import named_dataset

if TYPE_CHECKING:
    from zslray.workflows.search import Search

log = logging.getLogger(__name__)

DEFAULTS: Mapping[str, Any] = {"objective": "val/zsl", "folds": 1}


def tune(
    space: SpaceLike,
    data: str | Dataset,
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
    objective: str | None = None,
    folds: int | None = None,
    time_budget: str | float | timedelta | None = None,
    parallel: int | None = None,
) -> StudyResult:
    """Search with Optuna and ASHA on validation classes, then train and test the best settings.

    Args:
        space: A built-in space's name, a YAML file, a dictionary of the same form, or, with
            `method`, a dictionary of ranges or an Optuna define-by-run function. A subclass of a
            built-in method, or its `module:Class`, stands for that method's space.
        data: A stored data set's name, or a Dataset.
        trials: How many trials the study should have in all: 20, or no limit under a time budget.
        method: The method, as in `train`, if the space does not name it.
        recipe: What trials start from, as in `train`.
        settings: Changes to the recipe. A setting given here is not searched.
        seed: Seeds the search, its trials and the first final run; by default 0.
        seeds: How many final runs to train; by default one.
        name: Giving a name again resumes or extends that study. What is not given is then as it
            was. Only `trials`, `time_budget` and `seeds` may change what it was asked to do.
        workers: How many data-parallel workers train each trial; by default one.
        gpus: Each worker's share of a GPU; by default 1 if there is any.
        objective: The validation metric to maximise; by default the space's, or `val/zsl`.
        folds: Over how many sets of validation classes a trial is averaged; by default one.
        time_budget: No trial starts once the study has run this long: seconds, or such as "2h".
        parallel: The most trials at once, up to which a cluster grows: by default a quarter of
            the trials, at least 4, and every GPU that the cluster already has.
    """
    workspace = Workspace.from_environment()
    execute.check_request(gpus, trials=trials and min(trials, 1), seeds=seeds, workers=workers)
    execute.check_request(None, folds=folds, parallel=parallel)
    seconds = None if time_budget is None else parse_duration(time_budget)
    extent, settings = Extent(trials=trials, seconds=seconds, seeds=seeds), dict(settings or {})
    named = None if method is None else method_name(method)
    data, dataset = named_dataset(workspace, data)
    name = execute.new_name("search") if name is None else name
    execute.check_owner_name(workspace, "study", name)

    # The journal outlasts the uploads, which read it.
    with ExitStack() as journals, execute.running(workspace, [name], gpus) as runner:
        record = StudyRecord.find(workspace, name)
        stored = _stored(workspace, record) if record else None
        extent = extent.after(record.extent) if record else extent
        fixed = {key: record.base.settings[key] for key in record.fixed} if record else {}
        file, suggest = read_space(space, named, fixed | settings, stored)
        changes = (file.settings or {}) | settings
        start, under = (recipe, name) if recipe else (file.recipe, None)
        given = resolve_settings(workspace, file.method, start, changes, dataset, under)
        # What was set by name still overrides the recipe and the space's own settings.
        given = {key: given[key] for key in given if key in settings or key not in fixed}
        options = {"seed": seed, "workers": workers, "folds": folds}
        request = {"name": name, "data": data, "objective": objective or file.objective} | options
        spec = _plan(file.method, dataset, given, suggest, request, stored)
        refuse_differences("study", name, stored.differences(spec) if stored else [])
        check_objective(spec, dataset)
        varied = check_space(spec, suggest, dataset)
        from zslray.experiment.journal import open_journal
        from zslray.workflows.search import Search

        most = extent.most_trials
        # Trials that run together can't learn from each other, so by default few do.
        wanted = parallel or int(max(4, (64 if most == math.inf else most) // 4))
        if record is None:
            # A search that the cluster refuses leaves nothing behind.
            runner.use_ray([spec.base], int(min(wanted, most)))
            record = StudyRecord.new(
                workspace.studies / name, spec=spec, extent=extent, fixed=tuple(settings)
            )
        elif extent != record.extent:
            record = record.stored(extent=extent)
        record = record.model_copy(update={"spec": stored or record.spec})
        journal = journals.enter_context(open_journal(record))
        search = Search(journal, suggest, dataset, runner, most, extent.seconds or math.inf)
        search.tracked.notes = execute.leak_warnings(plan_trial(spec, dataset, {}, 0), dataset)
        if (at_once := int(min(wanted, search.remaining()))) and stored:
            runner.use_ray([spec.base], at_once)
        search.publish()
        if at_once:
            # The rounds that no searched setting affects are trained once for each fold.
            if varied <= spec.base.trainer_type.late_settings:
                runner.share_stages(record.folder, plan_trial(spec, dataset, {}, 0))
            _run_trials(search, gpus, at_once, fill_gpus=parallel is None)
        if search.is_used_up():
            log.info("The space is used up after %d trials.", len(journal))
        choice, scores, uploads = _test_best(search, extent.seeds)
        table = search.table()
    final = run_result(uploads, _final_name(name, choice.trial))
    metrics, run_id = scores | final.metrics, search.tracked.run_id
    return StudyResult(
        name, run_id, spec.objective, choice.settings, table, metrics, final, journal.record
    )


def _stored(workspace: Workspace, record: StudyRecord) -> StudySpec:
    """With the pool that its runs had in place of `auto`."""
    return record.spec.model_copy(update={"base": resolve(workspace, record.folder.name).request})


def _plan(
    method: str,
    dataset: Dataset,
    given: Mapping[str, Any],
    suggest: Suggest,
    request: Mapping[str, Any],
    stored: StudySpec | None,
) -> StudySpec:
    """What `request` leaves None is as in the stored study, or else the default."""
    options = dict(DEFAULTS)
    if stored:
        options |= stored.model_dump(include={"objective", "folds"})
        options |= stored.base.model_dump(include={"seed", "workers"})
    options |= {key: value for key, value in request.items() if value is not None}
    objective, folds = parse_objective(options.pop("objective")), options.pop("folds")
    settings = starting_from(stored.base if stored else None, method, given, dataset)
    base = plan_run(method, dataset, settings, **options)
    # The pool is left open, since a drawn setting may decide it.
    settings = base.trainer_type.config_type.parse(settings).model_dump(mode="json")
    return StudySpec(
        base=base.model_copy(update={"settings": settings}),
        space=suggest.describe() if isinstance(suggest, Space) else None,
        objective=objective,
        folds=folds,
    )


def _run_trials(search: "Search", gpus: float | None, at_once: int, fill_gpus: bool) -> None:
    from zslray.runtime.cluster import plan_demand
    from zslray.runtime.launcher import launch

    spec, demand = search.spec, plan_demand(search.spec.base.workers, gpus, at_once)
    # Spare cores become threads, but a spare GPU would be idle.
    if demand.gpus and fill_gpus:
        at_once = max(at_once, demand.places())
    total = int(search.most_trials) if math.isfinite(search.most_trials) else None
    with progress(spec.name, total) as update, every(1, lambda: update(len(search.ended()))):
        launch(search.workspace, search.trainings(), demand, at_once, objective=spec.objective)


def _test_best(
    search: "Search", seeds: int | None
) -> tuple[Choice, dict[str, float], list[TrackedRun]]:
    """The choice, its validation scores, and its final runs."""
    spec, best = search.spec, search.best()
    failed = [trial for trial in search.ended() if trial.state == "failed"]
    reason = f"The first, number {failed[0].number}: {failed[0].error}" if failed else ""
    if best is None:
        raise TrainingError(f"No trial of {spec.name} finished; {len(failed)} failed. {reason}")
    if failed:
        log.warning("%d of the trials failed. %s", len(failed), reason.splitlines()[0])
    if seeds is None:
        seeds = len(earlier.runs) if (earlier := search.journal.record.choice()) else 1
    places = seed_places(_final_name(spec.name, best.number), spec.base.seed, seeds)
    specs = [plan_in_study(spec, search.dataset, best.settings, **place) for place in places]
    choice = Choice(trial=best.number, settings=best.settings, runs=[run.name for run in specs])
    search.journal.record.choose(choice)
    search.runner.prepare(specs)
    uploads = search.runner.finish(specs)
    search.tracked.tags |= {"best.trial": str(best.number), "best.runs": ", ".join(choice.runs)}
    search.tracked.tags |= {f"best.{name}": str(value) for name, value in best.settings.items()}
    search.tracked.tested = search.trial_ids.get(best.number)
    search.tracked.ending = execute.summary_of(uploads)
    return choice, {k: v for k, v in best.metrics.items() if k.startswith("val/")}, uploads


def _final_name(study: str, trial: int) -> str:
    """An extended search may choose another trial, whose final runs need other names."""
    return f"{study}-final{trial:03}"
