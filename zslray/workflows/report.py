"""Report and compare finished runs."""

from collections.abc import Sequence
from contextlib import suppress

from zslray.errors import InputError, unknown
from zslray.experiment.groups import find
from zslray.methods.registry import BUILT_IN
from zslray.reports.comparison import Comparison, comparison, over_data
from zslray.reports.document import Report
from zslray.reports.result import RunResult, short
from zslray.reports.results import results_report
from zslray.reports.rows import deciding, differing, over_seeds
from zslray.reports.sweep import SweepResult
from zslray.storage import Workspace
from zslray.workflows.catalogue import Catalogue
from zslray.workflows.results import StudyResult

Side = str | type | RunResult | StudyResult


def report(
    *sources: str | RunResult | StudyResult | SweepResult,
    metrics: str | Sequence[str] | None = None,
    figures: bool = True,
    intervals: bool = False,
) -> Report:
    """The results of some runs, searches and sweeps, or of all runs, as means over seeds.

    Each source is a result or its name. `metrics` chooses among `zsl`, `unseen`, `seen`, `harmonic`
    and `ausuc`. `figures` adds the runs' figures, which the `html` format shows. `intervals` adds
    each score's 95% interval, from a bootstrap over classes, samples and seeds.
    """
    catalogue, found = Catalogue(Workspace.from_environment()), list[RunResult]()
    for source in sources:
        name = source if isinstance(source, str) else source.name
        found += source.each_seed if isinstance(source, RunResult) else catalogue.named(name)
    # Other machines' runs may have the same names as these.
    if not (chosen := {(run.name, run.run_id): run for run in found or catalogue.runs()}):
        raise InputError("There are no finished runs yet. Try: zslray demo")
    return results_report([*chosen.values()], metrics=metrics, figures=figures, intervals=intervals)


def compare(a: Side, b: Side, *, sweep: str | None = None) -> Comparison:
    """A minus B in each metric, with a 95% interval, and the classes that gained and lost most.

    Each is a result, or the name of a run, a group of seeds, a sweep's cell or a search. Both must
    have been scored on the same samples. Or each is a method or a sweep of one, perhaps with
    settings as in `prototypes,pool=none`, and they are compared over all the data sets that they
    share. `sweep` takes the methods' runs from that sweep alone.
    """
    sides = [_method_name(side) if isinstance(side, type) else side for side in (a, b)]
    catalogue = Catalogue(Workspace.from_environment())
    found = [_results(catalogue, side, sweep) for side in sides]
    if len(found[0]) == len(found[1]) == 1:
        return comparison(found[0][0], found[1][0])

    names = [side if isinstance(side, str) else side.name for side in sides]
    mine, theirs = ({(run.scored_on, run.fingerprint) for run in runs} for runs in found)
    if not (shared := mine & theirs):
        raise InputError(f"{names[0]} and {names[1]} were scored on no data set and split alike.")
    # Test scores come before validation scores, and the two are never mixed.
    places = [place for place in shared if place[0] == min(shared)[0]]
    pairs = [(_on(p, names[0], found[0]), _on(p, names[1], found[1])) for p in places]
    pairs.sort(key=lambda pair: (pair[0].data, pair[0].fingerprint))
    return comparison(*pairs[0]) if len(pairs) == 1 else over_data(names, pairs)


def _method_name(method: type) -> str:
    # Imported here, since PyTorch takes seconds.
    from zslray.methods.own import method_name

    return method_name(method)


def _results(
    catalogue: Catalogue, side: str | RunResult | StudyResult, sweep: str | None
) -> list[RunResult]:
    """What one side of a comparison may stand for. A run's name goes before a method's."""
    if not isinstance(side, str):
        return [side.final if isinstance(side, StudyResult) else side]
    name, *pairs = (part.strip() for part in side.split(","))
    group = None if sweep else find(catalogue.workspace, name)
    if group and group.kind == "sweep":
        runs = catalogue.named(name)
    elif not sweep and catalogue.has(side):
        return [catalogue.one(side)]
    else:
        runs = catalogue.named(sweep) if sweep else catalogue.results
        runs = [run for run in runs if run.method == name and run.is_scored and not run.is_trial]
        if not (runs or name in BUILT_IN or pairs):
            return [catalogue.one(side)]
    if len({run.method for run in runs}) > 1:
        raise InputError(f"{name!r} has several methods. Name two of them, with --sweep {name}.")
    known = {key for run in runs for key in deciding(run)}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if known and key not in known:
            raise unknown("setting", key, known)
        runs = [run for run in runs if _matches(deciding(run).get(key), value)]
    if not runs:
        raise InputError(f"There is no scored run of {side}. zslray report lists those there are.")
    return over_seeds(runs)


def _matches(setting: object, text: str) -> bool:
    """As it was typed, or as a table prints it."""
    with suppress(ValueError):
        return float(text) in (float(str(setting)), float(short(float(str(setting)))))
    return str(setting).lower() == text.lower()


def _on(place: tuple[str, str], name: str, runs: Sequence[RunResult]) -> RunResult:
    """A side's one result on a split of a data set. Of repeats, the one with the most seeds."""
    there = [run for run in runs if (run.scored_on, run.fingerprint) == place]
    if keys := differing(there):
        key = "pool" if "pool" in keys else keys[0]
        raise InputError(
            f"The runs of {name} on {there[0].data} differ in {', '.join(keys)}. Choose, "
            f"as in {name},{key}={deciding(there[0]).get(key)}, or name a sweep with --sweep."
        )
    return max(there, key=lambda run: len(run.runs))
