"""Importing features that are already made: benchmarks and tables."""

from collections.abc import Collection
from pathlib import Path

from zslray.data.store import check_free
from zslray.errors import unknown
from zslray.readers.benchmarks.download import (
    BENCHMARKS,
    XLSA17_URL,
    fetch_archive,
    unpack_benchmark,
)
from zslray.readers.reading import ClassNames, Reading, Unseen
from zslray.readers.samples.tables import read_table
from zslray.readers.tables import TableLike
from zslray.storage import Workspace, check_name, user_path
from zslray.storage.shelf import scratch
from zslray.workflows.data import DataInfo, save_data


def import_xlsa17(
    directory: str | Path,
    *,
    name: str,
    features: str = "res101",
    semantics: str = "att",
    attribute_names: str | Path | None = None,
) -> DataInfo:
    """Import FEATURES.mat and SEMANTICS_splits.mat from one of the benchmark's folders."""
    from zslray.readers.benchmarks.xlsa17 import read_xlsa17

    check_name("data set", name)
    return save_data(read_xlsa17(directory, features, semantics, attribute_names), name=name)


def import_table(
    samples: TableLike,
    *,
    attributes: TableLike,
    name: str,
    unseen: Unseen = None,
    label_column: str = "label",
    text_encoder: str | None = None,
    class_names: ClassNames = None,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
) -> DataInfo:
    """Import feature rows, with a row of attributes or a description for each class.

    Rows with an empty label are the pool. Classes without samples are unseen, and so are those
    in `unseen` (names, or a file of them), whose samples are kept for testing. `class_names`
    names or numbers the classes. `ignore` leaves columns out, and `keep` uses those that would be
    set aside; the result's `understood` lists them.
    """
    check_name("data set", name)
    reading = Reading(ignore, keep, unseen=unseen, class_names=class_names, encoder=text_encoder)
    return save_data(read_table(samples, attributes, reading, label_column), name=name)


def import_dazle(file: str | Path, *, name: str) -> DataInfo:
    """Import the region features in one of DAZLE's HDF5 files."""
    from zslray.readers.benchmarks.dazle import read_dazle

    workspace = Workspace.from_environment()
    check_free(workspace, name)
    with scratch(workspace) as directory:
        return save_data(read_dazle(user_path(file), directory), name=name)


def download_data(benchmark: str, *, name: str | None = None, url: str | None = None) -> DataInfo:
    """Download and import awa1, awa2, cub, sun or apy. `url` names a mirror of xlsa17.zip."""
    if (benchmark := benchmark.lower()) not in BENCHMARKS:
        raise unknown("benchmark", benchmark, BENCHMARKS)
    workspace, name = Workspace.from_environment(), name or benchmark
    check_free(workspace, name)
    archive = fetch_archive(workspace, url or XLSA17_URL)
    with scratch(workspace) as directory:
        unpack_benchmark(archive, benchmark, directory)
        return import_xlsa17(directory, name=name)
