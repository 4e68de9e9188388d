"""Labelled samples: in a folder for each class, in a table, or as ids of the samples at hand."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, Self
from unicodedata import normalize

from zslray.data.dataset import Source
from zslray.data.names import NameIndex, fold
from zslray.encoders.text import text_columns
from zslray.errors import InputError
from zslray.readers.reading import Reading
from zslray.readers.samples.folders import by_endings, filed
from zslray.readers.samples.reader import SampleTable, of_table, read_files
from zslray.readers.samples.tables import NO_LABEL, listed_pictures, open_samples
from zslray.readers.tables import Table, TableLike, open_texts
from zslray.readers.tables.cells import unescaped
from zslray.readers.tables.headings import IDS, TEXT

NONE = "(none)"
"""The class of a rejected sample."""
SKIPPED = "(skipped)"
"""The class of a sample that is empty or can't be read."""


class LabelledSamples(NamedTuple):
    samples: SampleTable
    labels: list[str]
    rows: list[int | None]
    """Which of the samples at hand each one is, by id or by content."""

    def without(self, labels: Collection[str]) -> Self:
        kept = [at for at, label in enumerate(self.labels) if label not in labels]
        if not kept:
            raise InputError(f"{self.samples.title} holds no labelled example.")
        labels, rows = [self.labels[at] for at in kept], [self.rows[at] for at in kept]
        return type(self)(self.samples.take(kept), labels, rows)


def read_examples(
    given: TableLike,
    at_hand: SampleTable,
    classes: Collection[str] = (),
    source: Source | None = None,
    width: int = 0,
) -> LabelledSamples:
    """The rows that have a label, which may be NONE. One of the known `classes` may be named NA.

    They are of the kind that a model's `source` and `width` ask for, or else of that `at_hand`.
    """
    blank = {*NO_LABEL, SKIPPED}.difference(classes)
    of_texts = bool(text_columns(source) if source else at_hand.texts)
    if isinstance(given, str | Path) and (folder := Path(given).expanduser()).is_dir():
        if not (found := filed(folder, None, Reading(), of_texts)):
            raise InputError(f"{folder} holds no labelled example of the samples' kind.")
        samples = replace(read_files([each.file for each in found], source), title=str(folder))
        labels = [each.label for each in found]
        return LabelledSamples(samples, labels, same_samples(samples, at_hand)).without(blank)
    columns = source.columns or () if source else at_hand.columns if of_texts else ()
    if source and not (of_texts or source.backbone):
        table = open_samples(given, Reading(), features=columns)
    else:
        table = open_texts(given, Reading(), columns)
    if (heading := table.find("label", "class")) is None:
        raise InputError(f"{table.name} needs a column headed 'label' with each example's class.")
    if is_output := bool(table.find("sample") and table.find("rank") and table.find("class")):
        table.keep_rows(~(table.values(str(table.find("rank"))) > 1))
    labels = [label if label in classes else unescaped(label) for label in table.texts(heading)]
    key = table.find(*IDS, *(name for name in table.columns if name.lower().endswith("_id")))
    has_own = any(map(table.source, columns)) or (
        not (columns or is_output) and 0 < width < len(table.columns)
    )
    may_list = not (has_own or of_texts) and (source is None or source.backbone)
    if listed := may_list and listed_pictures(table):
        return _of_paths(table, *listed, labels, at_hand, blank).without(blank)
    if key and not has_own:
        rows = _by_id(table, key, at_hand, [label not in blank for label in labels])
        if at_hand.texts:
            _refuse_other_texts(table, at_hand.texts, rows, (*columns, "text")[0])
        named = at_hand.take([row or 0 for row in rows])
        return LabelledSamples(named, labels, rows).without(blank)
    if source is None and not of_texts:
        raise InputError(f"{table.name} needs a column 'sample', with the pictures' paths or ids.")
    table.reading.text = list(columns) if source is None and has_own else []
    samples = of_table(table, source, width)
    return LabelledSamples(samples, labels, same_samples(samples, at_hand)).without(blank)


def same_samples(samples: SampleTable, others: SampleTable) -> list[int | None]:
    """For each sample, one of the others that has the same content. Copies pair off in order."""
    sizes = set(map(_size, samples.pictures)) & set(map(_size, others.pictures)) - {None}

    def contents(table: SampleTable) -> Sequence[object]:
        if table.pictures:
            return [
                content_digest(file) if _size(file) in sizes else object()
                for file in table.pictures
            ]
        numbers = () if table.numbers is None else table.numbers
        texts = [normalize("NFC", text) for text in table.texts]
        return texts or [sha256(row.astype(float).tobytes()).digest() for row in numbers]

    places = defaultdict(list)
    for row, content in enumerate(contents(others)):
        places[content].append(row)
    turns = {content: cycle(rows) for content, rows in places.items()}
    return [next(turns[each]) if each in turns else None for each in contents(samples)]


def without_copies(samples: SampleTable, folder: object) -> SampleTable:
    """Where the examples' folder lies among the samples, those copied there are samples once."""
    if not isinstance(folder, str | Path) or not (own := Path(folder).expanduser()).is_dir():
        return samples
    own = own.resolve()
    inside = [Path(name).parent.resolve().is_relative_to(own) for name in samples.names]
    filed, rest = ([at for at, is_in in enumerate(inside) if is_in == it] for it in (True, False))
    same = same_samples(samples.take(filed), samples.take(rest))
    moved = [at for at, row in zip(filed, same, strict=True) if row is None]
    rows = sorted(rest + moved)
    cells = {name: partial(_picked, read, rows) for name, read in samples.cells.items()}
    return replace(samples.take(rows), cells=cells)


def _picked(read: Callable[[], Sequence[str]], rows: Sequence[int]) -> list[str]:
    return list(map(read().__getitem__, rows))


def _of_paths(
    table: Table,
    heading: str,
    written: list[str],
    files: list[Path],
    labels: list[str],
    at_hand: SampleTable,
    blank: Collection[str],
) -> LabelledSamples:
    """A path is a sample's own name, or else a file, or else it ends as one sample's does."""
    named = {name: row for row, name in enumerate(at_hand.names)}
    written = [path if path in named else unescaped(path) for path in written]
    known = [str(f) for f in at_hand.pictures if not isinstance(f, bytes)]
    known = known if len(known) == len(at_hand.names) else list(at_hand.names)
    ended = by_endings(known, written, shortest=1)
    rows = same_samples(SampleTable("", written, pictures=files), at_hand)
    for at, path in enumerate(written):
        if path in named or not files[at].is_file():
            rows[at] = row = named.get(path, ended[at])
            if row is None and labels[at] not in blank:
                raise InputError(f"{table.place(at, heading)}: {path!r} is no file and no sample.")
            files[at] = Path(known[row or 0])
    return LabelledSamples(SampleTable(table.name, written, pictures=files), labels, rows)


def _by_id(table: Table, key: str, at_hand: SampleTable, needed: list[bool]) -> list[int | None]:
    """Samples that share an id are told apart by their order, if all of them are listed."""
    places = defaultdict(list)
    for row, name in enumerate(at_hand.names):
        places[name].append(row)
    ids = [name if name in places else unescaped(name) for name in table.texts(key)]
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
                f"{table.place(at, key)}: {len(own) or 'no'} samples have the id {name!r}. Give "
                "the samples that this table was made from, each with an id of its own."
            )
        rows.append(own[met[name] % len(own)] if fits else None)
        met[name] += 1
    return rows


def _refuse_other_texts(
    table: Table, texts: Sequence[str], rows: Sequence[int | None], heading: str
) -> None:
    """Tables of unrelated texts often share their ids: 1, 2, 3."""
    for name in (n for n in table.columns if TEXT.fullmatch(fold(n)) and " " not in fold(n)):
        for at, (text, row) in enumerate(zip(table.texts(name), rows, strict=True)):
            if row is not None and fold(unescaped(text)) not in fold(texts[row]):
                raise InputError(
                    f"{table.place(at, name)} is not the text of the sample with that id. Head it "
                    f"{heading!r} if the column holds the texts, or else remove it."
                )


def _size(file: str | Path | bytes) -> int | None:
    if isinstance(file, bytes):
        return len(file)
    return Path(file).stat().st_size if os.path.isfile(file) else None  # noqa: PTH113


def content_digest(file: str | Path | bytes) -> str:
    return sha256(file if isinstance(file, bytes) else Path(file).read_bytes()).hexdigest()[:32]
