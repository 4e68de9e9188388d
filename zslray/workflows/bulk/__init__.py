"""Inputs that are too large for one machine: Ray's workers read them, part by part."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

OWN = "_zslray"
"""What a folder of predictions keeps for itself. Readers of Parquet pass over such a name."""
MARKERS = r"(?:^|/)_(?:(?:zslray|temporary|delta_log|spark_metadata)/|[^./]*$)"
"""What jobs keep beside their tables, such as _SUCCESS and Spark's unfinished parts."""
URI = r"(s3|gs|gcs|abfss?|hdfs|file)://\S+"
SAMPLE = 10_000
"""The samples that `label` learns from."""


def is_folder(out: object) -> bool:
    """Whether an output is a folder of Parquet files. A Path has lost its closing slash."""
    if not isinstance(out, str):
        return False
    return (out.partition("?")[0] if "://" in out else out).endswith(("/", os.sep))


def places(inputs: object) -> list[str]:
    """Those of the inputs that may be paths or URIs."""
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    return [str(each) for each in listed if isinstance(each, str | Path)]


def needs_workers(inputs: object) -> bool:
    """Whether these are URIs or many Parquet files, which no one process reads.

    They may as well be texts, which os.path takes at any length, and pathlib does not.
    """
    # Imported here and below, since --help imports this module and must not wait for NumPy.
    from zslray.readers.files import PARQUET

    listed = places(inputs)
    paths = [os.path.expanduser(each) for each in listed if not re.fullmatch(URI, each)]  # noqa: PTH111
    if len(paths) < len(listed):
        return all(map(os.path.exists, paths))
    is_many = len(paths) > 1 or any(map(os.path.isdir, paths))
    are_parquet = (file.lower().endswith(PARQUET) for path in paths for file in _files(path))
    return is_many and next(are_parquet, False) and all(are_parquet)


def _files(path: str) -> Iterator[str]:
    from zslray.readers.files import walk
    from zslray.storage import Folder

    if not os.path.isdir(path):  # noqa: PTH112
        return iter([path])
    return (below for below, _ in walk(Folder.at(path)) if not re.search(MARKERS, below))
