"""Inputs that are too large for one machine: Ray's workers read them, part by part."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

OWN = "_zslray"
"""What a folder of predictions keeps for itself. Readers of Parquet pass over such a name."""
URI = r"(s3|gs|gcs|abfss?|hdfs|file)://.+"
SAMPLE = 10_000
"""The samples that `label` learns from."""


def is_folder(out: object) -> bool:
    """Whether an output is a folder of Parquet files. A Path has lost its closing slash."""
    if not isinstance(out, str):
        return False
    return (out.partition("?")[0] if "://" in out else out).endswith(("/", os.sep))


def places(inputs: object) -> list[str]:
    """The inputs, if all may be paths or URIs."""
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    return list(map(str, listed)) if all(isinstance(each, str | Path) for each in listed) else []


def needs_workers(inputs: object) -> bool:
    """Whether these are URIs or many Parquet files, which no one process reads."""
    # Imported here and below, since --help imports this module and must not wait for NumPy.
    from zslray.readers.files import PARQUET

    if not (listed := places(inputs)):
        return False
    if re.fullmatch(URI, listed[0]):
        return True
    paths, found = [os.path.expanduser(each) for each in listed], False  # noqa: PTH111
    for file in (file for path in paths for file in _files(path)):
        if not (found := file.lower().endswith(PARQUET)):
            return False
    return found and (len(paths) > 1 or Path(paths[0]).is_dir())


def _files(path: str) -> Iterator[str]:
    """Without those that Spark and its kin keep for themselves."""
    from zslray.readers.files import walk
    from zslray.storage import Folder

    if not os.path.isdir(path):  # noqa: PTH112
        return iter([path])
    return (below for below, _ in walk(Folder.at(path)) if "/_" not in f"/{below}")
