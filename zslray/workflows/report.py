"""Report and compare finished runs."""

from zslray.errors import InputError
from zslray.reports.comparison import Comparison, comparison
from zslray.reports.document import Report
from zslray.reports.result import RunResult
from zslray.reports.results import results_report
from zslray.storage import Workspace
from zslray.workflows.catalogue import Catalogue
from zslray.workflows.results import StudyResult


def report(*names: str, figures: bool = True, intervals: bool = False) -> Report:
    """The results of the named runs, searches and sweeps, or of all runs, as means over seeds.

    `figures` adds the runs' figures, which the `html` format shows. `intervals` adds each score's
    95% interval, from a bootstrap over classes, samples and seeds.
    """
    catalogue = Catalogue(Workspace.from_environment())
    catalogue.read_mlflow()
    named = {id(result): result for name in names for result in catalogue.named(name)}
    if not (chosen := list(named.values()) or catalogue.runs()):
        raise InputError("There are no finished runs yet. Try: zslray demo")
    return results_report(chosen, figures=figures, intervals=intervals)


def compare(a: str | RunResult | StudyResult, b: str | RunResult | StudyResult) -> Comparison:
    """A minus B in each metric, with a 95% interval, and the classes that gained and lost most.

    Each is a result, or the name of a run, a group of seeds, a sweep's cell or a search. Both must
    have been scored on the same samples.
    """
    names = [side for side in (a, b) if isinstance(side, str)]
    found = {}
    if names:
        catalogue = Catalogue(Workspace.from_environment())
        try:
            found = {name: catalogue.one(name) for name in names}
        except InputError:
            # MLflow takes seconds to import, so it is asked only for what storage lacks.
            catalogue.read_mlflow()
            found = {name: catalogue.one(name) for name in names}

    def result(side: str | RunResult | StudyResult) -> RunResult:
        if isinstance(side, str):
            return found[side]
        return side.final if isinstance(side, StudyResult) else side

    return comparison(result(a), result(b))
