"""A table with one row for each class: its attributes, or its description in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.limits import check_limit
from zslray.data.names import Names, fold
from zslray.data.tables import Table, TableLike, read_lines
from zslray.data.tables.cells import ends_in_summary, number_of
from zslray.data.text import TEXT_ENCODER, embed_texts
from zslray.errors import InputError, suggest

CLASS_HEADINGS = ("class", "class name", "classname", "classes", "label")
TEXT_HEADINGS = ("description", "descriptions")
AWA_MATRIX = "predicate-matrix-continuous.txt"


@dataclass(frozen=True, eq=False)
class Classes:
    """Classes with their raw vectors. `file` is what messages call the table."""

    file: str
    names: tuple[str, ...]
    attributes: tuple[str, ...]
    vectors: Floats
    source: Source = field(default_factory=Source)

    def find(self, name: str, where: str, remedy: str = "") -> int:
        """A class's number. `where` says where its name was met."""
        if (number := self._index.find(name)) is None:
            nearest = suggest(name, self.names)
            raise InputError(f"{where}: {name!r} has no row in {self.file}. {nearest}{remedy}")
        return number

    @cached_property
    def _index(self) -> Names:
        return Names(self.names)


def read_classes(attributes: TableLike, text_encoder: str | None = None) -> Classes:
    """An attribute table, a table of descriptions, or the AwA text files."""
    if (matrix := _awa_matrix(attributes)) is not None:
        return _read_awa(matrix)
    table, key = open_classes(attributes)
    text = table.find(*TEXT_HEADINGS)
    columns = [column for column in table.named if column not in (key, text, table.index)]
    if columns:
        check_limit(table.name, "attributes", len(columns))
        names, vectors = read_rows(table, key, columns)
        return Classes(table.name, names, tuple(table.header[at] for at in columns), vectors)
    if text is None:
        raise InputError(
            f"{table.name} has one column. Beside the class names it needs a column for each "
            "attribute, or one named 'description', separated by commas, semicolons or tabs."
        )
    source = Source(text_encoder=text_encoder or TEXT_ENCODER)
    return _embed_descriptions(table, key, text, source)


def read_new_classes(
    file: TableLike, attributes: Sequence[str], source: Source
) -> tuple[tuple[str, ...], Floats]:
    """Names and raw vectors of classes to add to a model. Columns are matched by name."""
    table, key = open_classes(file)
    if source.text_encoder is None:
        return read_rows(table, key, table.require(attributes))
    if (text := table.find(*TEXT_HEADINGS)) is None:
        raise InputError(
            f"{table.name} has no column 'description', and this model knows classes by theirs."
        )
    classes = _embed_descriptions(table, key, text, source)
    return classes.names, classes.vectors


def open_classes(file: TableLike, *, header_optional: bool = False) -> tuple[Table, int]:
    """A table of classes, and the column that names them."""
    known = (*CLASS_HEADINGS, *TEXT_HEADINGS)
    table = Table(file, "classes", known, header_optional=header_optional)
    others = [at for at in table.named if at not in (table.index, table.find(*TEXT_HEADINGS))][:1]
    worded = filter(table.holds_text, others)
    for key in (table.find(*CLASS_HEADINGS), *worded, table.index, *others):
        if key is not None:
            return table, key
    raise InputError(f"{table.name} has no columns.")


def read_rows(table: Table, key: int, columns: Sequence[int]) -> tuple[tuple[str, ...], Floats]:
    """The class names in column `key`, and their numbers in `columns`."""
    rows, (names,), numbers = table.read([key], columns)
    _check_names(names, [table.place(row, key) for row in rows])
    if ends_in_summary(names[-1], numbers):
        return tuple(names[:-1]), numbers[:-1]
    return tuple(names), numbers


def read_numbered(file: str | Path) -> tuple[str, ...]:
    """One name on each line, after its number if the lines are numbered."""
    lines = [line for _, line in read_lines(file)]
    matches = [re.fullmatch(r"\d+[\s,;]+(.+)", line) for line in lines]
    return tuple(match[1] for match in matches if match) if all(matches) else tuple(lines)


def _check_names(names: Sequence[str], places: Sequence[str]) -> None:
    earlier: dict[str, str] = {}
    for name, place in zip(names, places, strict=True):
        if not name:
            raise InputError(f"{place}: the cell is empty. Name the class, or remove the row.")
        if fold(name) in earlier:
            raise InputError(
                f"{place}: {name!r} is a duplicate of the class {earlier[fold(name)]!r} above. "
                "Keep one row for each class."
            )
        earlier[fold(name)] = name


def _embed_descriptions(table: Table, key: int, text: int, source: Source) -> Classes:
    rows, (names, texts), _ = table.read([key, text], [])
    _check_names(names, [table.place(row, key) for row in rows])
    if "" in texts:
        place = table.place(rows[texts.index("")], text)
        raise InputError(f"{place}: the cell is empty. Describe the class, or remove the row.")
    pinned = source.preprocessing.get("text_revision")
    vectors, encoder, revision = embed_texts(texts, str(source.text_encoder), pinned)
    attributes = tuple(f"text_{number + 1}" for number in range(vectors.shape[1]))
    source = Source(text_encoder=encoder, preprocessing={"text_revision": revision})
    return Classes(table.name, tuple(names), attributes, vectors, source)


def _awa_matrix(attributes: TableLike) -> Path | None:
    if not isinstance(attributes, str | Path):
        return None
    path = Path(attributes).expanduser()
    matrix = path / AWA_MATRIX if (path / AWA_MATRIX).is_file() else path
    return matrix if matrix.match("predicate-matrix*.txt") else None


def _read_awa(matrix: Path) -> Classes:
    """Animals with Attributes keeps the names of the matrix's rows and columns beside it."""
    names = read_numbered(matrix.with_name("classes.txt"))
    attributes = read_numbered(matrix.with_name("predicates.txt"))
    _check_names(names, [str(matrix.with_name("classes.txt"))] * len(names))
    rows = []
    for number, line in read_lines(matrix):
        rows.append([number_of(cell, ".") for cell in line.split()])
        if len(rows[-1]) != len(attributes) or None in rows[-1]:
            raise InputError(f"{matrix}, row {number}: it needs {len(attributes)} numbers.")
    if len(rows) != len(names):
        raise InputError(f"{matrix} has {len(rows)} rows for {len(names)} classes in classes.txt.")
    # -1 marks a missing rating.
    return Classes(str(matrix), names, attributes, np.array(rows, np.float64).clip(min=0))
