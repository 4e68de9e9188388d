"""Searches whose trials train nothing, and get the scores that a test gives them."""

from zslray.experiment.search.journal import Journal
from zslray.experiment.search.proposing import Proposer
from zslray.experiment.spec import RunSpec
from zslray.experiment.study import Arm, Conduct, StudyRecord, StudySpec


def study_spec(*methods):
    bases = [RunSpec(name="s", method=m, settings={}, data="d", fingerprint="f") for m in methods]
    arms = [Arm(base=base, space=None) for base in bases]
    return StudySpec(arms=arms, objectives=["val/zsl"], folds=1)


def proposer_of(workspace, spaces, **conduct):
    """Of a new study, or of the one that the workspace has. `spaces` are by method."""
    record = StudyRecord.find(workspace, "s") or StudyRecord.new(
        workspace.studies / "s", spec=study_spec(*spaces), conduct=Conduct(**conduct)
    )
    return Proposer(Journal(record), list(spaces.values()))


def add_trial(proposer, score, given=None, state="finished", seconds=1.0):
    trial = proposer.ask(given or proposer.next())
    if trial.state == "running":
        metrics = {"val/zsl": score(trial) if callable(score) else score}
        cost = seconds[trial.arm] if isinstance(seconds, list) else seconds
        proposer.journal.report(trial.number, 1, metrics | {"time/seconds": cost})
        proposer.journal.tell(trial.number, state)
    return trial
