"""The tags on zslray's MLflow runs. Flags are "true" or "false"."""

from zslray.experiment.record import RunRecord
from zslray.experiment.spec import RunSpec

RECORD = "zslray.record"
"""The id of the record in storage that an MLflow run shows."""
UPLOADED_ROUND = "zslray.uploaded_round"
UPLOADED_OUTCOME = "zslray.uploaded_outcome"

KIND = "kind"
"""run, trial, a trial's fold or refit, search, sweep, or seeds (the parent of several seeds)."""
STATE = "state"
"""running, finished, failed, pruned or interrupted."""
METHOD = "method"
DATA = "data"
FINGERPRINT = "fingerprint"
SPLIT = "split"
POOL = "pool"
ORACLE_PRIOR = "oracle_prior"
REFIT = "refit"
REFIT_OF = "refit_of"
"""The name of the run that was refitted; REFIT_OF_ID is its MLflow run id."""
REFIT_OF_ID = "refit_of_run_id"
GROUP = "group"
"""The seeds, or the trial's folds, that a run is one of; empty if it is alone."""
STUDY = "study"
CHOSEN = "chosen"
"""On a search's winning trial and its final runs; false once an extension has chosen others."""
SHARES = "shares"
"""A digest of a prior file's content; SOURCE is one of a user's own method's code."""
SOURCE = "source"
TUNED = "tuned"
"""The fine-tuned backbone that made the features."""
HARDWARE = "hardware"
DEVICE = "device"
"""Each worker's, such as `cuda:0`; NODE gives each one's node."""
NODE = "node"
VERSION = "version."
"""Followed by a library's name."""
SHARE = "share/"
"""Not a tag, but the start of the metric that follows a class's share."""


def spec_tags(spec: RunSpec, kind: str) -> dict[str, str]:
    pool = spec.settings["pool"]
    tags = {
        KIND: kind,
        METHOD: spec.method,
        DATA: spec.data,
        FINGERPRINT: spec.fingerprint,
        SPLIT: spec.split,
        POOL: pool,
        ORACLE_PRIOR: str(pool != "none" and spec.config.given_prior == "oracle").lower(),
        REFIT: str(spec.refit_of is not None).lower(),
        REFIT_OF: spec.refit_of,
        STUDY: spec.study,
        **spec.digests(),
    }
    return {key: value for key, value in tags.items() if value is not None}


def run_tags(record: RunRecord, kind: str = "run") -> dict[str, str]:
    versions = {VERSION + library: version for library, version in record.versions.items()}
    return spec_tags(record.spec, kind) | {GROUP: record.spec.group or ""} | versions
