"""Labelled samples: in a folder for each class, in a table, or as ids of the samples at hand."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.names import NameIndex, fold
from zslray.data.samples import SKIPPED, SampleTable, counted
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.readers.arranging import NO_LABEL
from zslray.readers.reading import Reading
from zslray.readers.samples.columns import find_key, open_samples, true_labels
from zslray.readers.samples.folders import by_endings, filed
from zslray.readers.samples.listed import Listed, listed_pictures
from zslray.readers.samples.reader import of_table, read_files
from zslray.readers.tables import Column, Table, TableLike, open_texts
from zslray.readers.tables.cells import unescaped
from zslray.readers.tables.headings import TEXT
from zslray.storage import user_path

Outputs: TypeAlias = Callable[[SampleTable], Iterable[Floats]]
"""For some samples, their probabilities in each table of predictions that they may have had."""


def read_examples(
    given: TableLike,
    at_hand: SampleTable,
    classes: Collection[str] = (),
    source: Source | None = None,
    width: int = 0,
    outputs: Outputs | None = None,
) -> SampleTable:
    """The rows that have a label, which may be NONE. One of the known `classes` may be named NA.

    They are of the kind that a model's `source` and `width` ask for, or else of that `at_hand`.
    Predictions that name their samples by row number are checked against `outputs`.
    """
    blank = {*NO_LABEL, SKIPPED}.difference(classes)
    of_texts = bool(text_columns(source) if source else at_hand.texts)
    if isinstance(given, str | Path) and (folder := user_path(given)).is_dir():
        if not (found := filed(folder, None, Reading(), of_texts)):
            raise InputError(f"{folder} holds no labelled example of the samples' kind.")
        samples = replace(read_files(list(map(Path, found.names)), source), title=str(folder))
        return _labelled(samples, found.labels, samples.rows_in(at_hand), blank)
    columns = source.columns or () if source else at_hand.columns if of_texts else ()
    if source and not (of_texts or source.backbone):
        table = open_samples(given, Reading(has_options=False), features=columns)
    else:
        table = open_texts(given, Reading(has_options=False), columns)
    label, rank = true_labels(table, classes), table.find("rank")
    if is_output := rank and table.find("sample") and table.find("class"):
        label = Column(table := table.take(~(rank.values > 1)), label.heading)
    labels = [name if name in classes else unescaped(name) for name in label.texts]
    needed = [name not in blank for name in labels]
    if label.title == "class" and (decider := table.find("decided by")):
        _refuse_guesses(decider, needed)
    # A row brings its own text or features, or else lists a picture, or else names a sample.
    has_own = any(map(table.source, columns)) or (
        not (columns or is_output) and 0 < width < len(table.body)
    )
    may_list = not (has_own or of_texts) and (source is None or source.backbone)
    if listed := may_list and listed_pictures(table):
        return _of_paths(listed, labels, at_hand, blank)
    if not has_own and (keyed := find_key(table, at_hand)):
        key, ids = keyed
        rows = _by_id(key, ids, needed)
        if outputs and _are_row_numbers(ids, at_hand):
            _refuse_other_batch(table, at_hand, rows, outputs)
        if at_hand.texts:
            _refuse_other_texts(table, at_hand.texts, rows, (*columns, "text")[0])
        return _labelled(at_hand.take([row or 0 for row in rows]), labels, rows, blank)
    if source is None and not of_texts:
        raise InputError(f"{table.name} needs a column 'sample', with the pictures' paths or ids.")
    table.reading.text = list(columns) if source is None and has_own else []
    samples = of_table(table, source, width)
    return _labelled(samples, labels, samples.rows_in(at_hand), blank)


def _labelled(
    samples: SampleTable, labels: Sequence[str], rows: Sequence[int | None], blank: Collection[str]
) -> SampleTable:
    if not (kept := [at for at, label in enumerate(labels) if label not in blank]):
        raise InputError(f"{samples.title} holds no labelled example.")
    return replace(samples, labels=labels, matches=rows).take(kept)


def without_copies(samples: SampleTable, folder: object) -> SampleTable:
    """Where the examples' folder lies among the samples, those copied there are samples once."""
    if not isinstance(folder, str | Path) or not (own := user_path(folder)).is_dir():
        return samples
    own = own.resolve()
    inside = [Path(name).parent.resolve().is_relative_to(own) for name in samples.names]
    filed, rest = ([at for at, is_in in enumerate(inside) if is_in == it] for it in (True, False))
    same = samples.take(filed).rows_in(samples.take(rest)) if filed else []
    moved = [at for at, row in zip(filed, same, strict=True) if row is None]
    return samples.take(sorted(rest + moved))


def _of_paths(
    listed: Listed, labels: list[str], at_hand: SampleTable, blank: Collection[str]
) -> SampleTable:
    """A path is a sample's own name, or else a file, or else it ends as one sample's does."""
    column, written, files = listed
    named = {name: row for row, name in enumerate(at_hand.names)}
    written = [path if path in named else unescaped(path) for path in written]
    known = [str(f) for f in at_hand.pictures if not isinstance(f, bytes)]
    known = known if len(known) == len(at_hand.names) else list(at_hand.names)
    ended = by_endings(known, written, shortest=1)
    rows = SampleTable("", written, pictures=files).rows_in(at_hand)
    for at, path in enumerate(written):
        if path in named or not files[at].is_file():
            rows[at] = row = named.get(path, ended[at])
            if row is None and labels[at] not in blank:
                raise InputError(f"{column.place(at)}: {path!r} is no file and no sample.")
            files[at] = Path(known[row or 0])
    return _labelled(SampleTable(column.table.name, written, pictures=files), labels, rows, blank)


def _by_id(key: Column, names: Sequence[str], needed: list[bool]) -> list[int | None]:
    """Samples that share an id are told apart by their order, if all of them are listed."""
    places = defaultdict(list)
    for row, name in enumerate(names):
        places[name].append(row)
    ids = [name if name in places else unescaped(name) for name in key.texts]
    if unknown := [name for name in ids if name not in places]:
        # A spreadsheet turns the id 007 into 7, and a document's path may start elsewhere.
        index = NameIndex(known := list(places))
        for name, ended in zip(unknown, by_endings(known, unknown, shortest=1), strict=True):
            if (at := index.find(name)) is not None or (at := ended) is not None:
                places[name] = places[known[at]]
    counts, met, rows = Counter(ids), Counter[str](), list[int | None]()
    for at, name in enumerate(ids):
        fits = len(own := places[name]) in (1, counts[name])
        if needed[at] and not fits:
            raise InputError(
                f"{key.place(at)}: {len(own) or 'no'} samples have the id {name!r}. Give "
                "the samples that this table was made from, each with an id of its own."
            )
        rows.append(own[met[name] % len(own)] if fits else None)
        met[name] += 1
    return rows


def _refuse_guesses(decider: Column, needed: Sequence[bool]) -> None:
    """A review's export lists the model's classes too, and the user may have edited any of them."""
    if guessed := [at for at, by in enumerate(decider.texts) if needed[at] and fold(by) == "model"]:
        raise InputError(
            f"{decider.place(guessed[0])}: the model decided {len(guessed):,} of these rows, so "
            "they are guesses. Remove those rows, or write 'person' in those that you have checked."
        )


def _are_row_numbers(ids: Sequence[str], samples: SampleTable) -> bool:
    from_one, are_names = counted(len(ids)), ids is samples.names
    return (are_names and samples.numbered) or list(ids) in (from_one, ["0", *from_one[:-1]])


def _refuse_other_batch(
    table: Table, at_hand: SampleTable, rows: Sequence[int | None], outputs: Outputs
) -> None:
    """Every batch has a row 1, so only the probabilities show which samples a table is of."""
    if (column := table.find("probability")) is None:
        return
    # A rejected or skipped sample has 0, which says nothing of it.
    stated = column.values
    shown = {row: at for at, row in enumerate(rows) if row is not None and stated[at] > 0}
    stated, samples = stated[list(shown.values())], at_hand.take(list(shown))
    found = outputs(samples) if shown and not samples.faults else ()
    if not any(np.allclose(stated, own, rtol=0, atol=1e-3) for own in found):
        raise InputError(
            f"{table.name} names its samples by row number, and its probabilities don't show them "
            f"to be those of {at_hand.title}. If they are other samples, give a table of their "
            "texts or features with a column 'label'. If they are the same, remove the column "
            f"{column.heading!r}."
        )


def _refuse_other_texts(
    table: Table, texts: Sequence[str], rows: Sequence[int | None], heading: str
) -> None:
    """Tables of unrelated texts often share their ids: 1, 2, 3."""
    for column in (c for c in table.columns if TEXT.fullmatch(c.title) and " " not in c.title):
        for at, (text, row) in enumerate(zip(column.texts, rows, strict=True)):
            if row is not None and fold(unescaped(text)) not in fold(texts[row]):
                raise InputError(
                    f"{column.place(at)} is not the text of the sample with that id. Head it "
                    f"{heading!r} if the column holds the texts, or else remove it."
                )
