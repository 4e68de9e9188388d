"""Report the results that MLflow holds."""

from zslray.reports.document import Report
from zslray.storage import Workspace
from zslray.tracking.read_results import read_report


def report(*names: str, figures: bool = True) -> Report:
    """The results of the named runs and searches, or of all runs, as means over seeds.

    `figures` fetches the runs' figures too, which the `html` format shows.
    """
    return read_report(Workspace.from_environment(), names, figures)
