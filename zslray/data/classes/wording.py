"""Classes as a user words them: names, perhaps with descriptions and attributes."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from zslray.data.classes.lists import NUMBERED_LINES, read_class_names
from zslray.data.classes.matching import Names, fold
from zslray.data.classes.table import check_names, open_classes, upright
from zslray.data.dataset import Floats
from zslray.data.limits import check_limit
from zslray.data.reading import Finding, Reading
from zslray.data.tables import Table
from zslray.data.tables.cells import text_of
from zslray.data.tables.headings import DESCRIPTION, NOTE
from zslray.data.tables.records import read_document
from zslray.data.tables.roles import assign_roles, data_columns, is_sentences
from zslray.data.tables.textfiles import read_lines
from zslray.data.tables.textfiles import reading as reading_file
from zslray.errors import InputError

Worded: TypeAlias = str | Path | Collection[str] | Mapping[str, str | Sequence[str]] | pd.DataFrame

HEADING = re.compile(
    r"(\W*(class(es)?|labels?|categor(y|ies)|species|names?|descriptions?|id|index))+\W*"
)
PLAIN_TEXT = ("", ".txt", ".md", ".names", ".lst", ".list")
DELIMITED = (".csv", ".tsv")


@dataclass(frozen=True, eq=False)
class Wording:
    """`file` is what messages call the list."""

    file: str
    names: tuple[str, ...]
    descriptions: tuple[tuple[str, ...], ...]
    attributes: tuple[str, ...]
    values: Floats
    """[classes, attributes]"""

    def texts(self) -> list[list[str]]:
        """What each class is said to be: its name, or each description after the name."""
        texts = []
        for name, descriptions in zip(map(spoken, self.names), self.descriptions, strict=True):
            says = re.compile(rf"\b{re.escape(fold(name))}\b")
            texts.append(
                [
                    d if name.isdigit() or says.search(fold(d)) else f"{name}, {d}"
                    for d in descriptions
                ]
                or [name]
            )
        return texts

    def including(self, names: Iterable[str]) -> Self:
        """With those of these names that are new, and the others' mean attributes for them."""
        index = Names(self.names)
        new = {fold(name): name for name in sorted(names) if index.find(name) is None}.values()
        usual = np.tile(self.values.mean(0), (len(new), 1))
        return replace(
            self,
            names=(*self.names, *new),
            descriptions=self.descriptions + ((),) * len(new),
            values=np.vstack([self.values, usual]),
        )


def spoken(name: str) -> str:
    """`001.Black_footed_Albatross` is read out as `Black footed Albatross`."""
    bare = re.sub(r"^(\d+[._]|n\d{8}\W)\s*(?=[^\W\d])", "", name)
    return re.sub(r"[\s_]+|(?<=[^\W\d])\+(?=[^\W\d])", " ", bare).strip() or name


def read_wording(
    given: Worded, reading: Reading | None = None, attributes: Sequence[str] | None = None
) -> Wording:
    """A list with a class on each line, a table, or a list or dict in Python or JSON.

    `attributes` are the columns to take from a table. By default they are all that it has.
    """
    reading, where = reading or Reading(), "classes"
    if isinstance(given, str | Path):
        where, suffix = str(given), Path(given).suffix.lower()
        if suffix == ".json":
            with reading_file(given):
                given = read_document(given)
        elif suffix in (*PLAIN_TEXT, *DELIMITED):
            lines = [line for _, line in read_lines(given) if not line.startswith("# ")]
            check_limit(where, "classes", len(lines))
            if not _is_table(lines, suffix):
                return _of_pairs(where, _of_lines(where, lines, reading), attributes)
    if isinstance(given, str | Path | pd.DataFrame):
        return _of_table(open_classes(given, reading, attributes or ()), attributes)
    return _of_pairs(where, _of_values(where, given), attributes)


def _is_table(lines: Sequence[str], suffix: str) -> bool:
    """In a plain list a comma is part of a name, as in `tench, Tinca tinca`."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(",;") for line in lines[:50]]
    if all(re.fullmatch(r"\d+[,;\t][^,;\t]*|[^,;\t]*[,;\t]\d+", line) for line in bare):
        return False
    cells = re.split(r"[,;\t]", fold(lines[0].replace("\t", ","))) if lines else []
    headed = len(cells) > 1 and any(map(HEADING.fullmatch, cells))
    return headed or any(re.search("[,;\t]" if suffix in DELIMITED else "\t", b) for b in bare)


def _of_lines(where: str, lines: list[str], reading: Reading) -> list[tuple[str, str]]:
    """Each line is a name, or `name: description`."""
    if lines and HEADING.fullmatch(fold(lines[0])):
        reading.add(Finding(where, None, None, "header", f"{lines.pop(0)!r} is no class"))
    if all(line[:2] in ("- ", "* ") for line in lines):
        lines = [line[2:] for line in lines]
    for pattern in NUMBERED_LINES:
        matches = list(filter(None, map(pattern.fullmatch, lines)))
        numbers = {int(match["number"]) for match in matches}
        # "10 cents" and "1 euro" are names, unless the numbers count the lines.
        counting = numbers in ({*range(len(lines))}, {*range(1, len(lines) + 1)})
        spaced = all(re.match(r"\d+ +\w", line) for line in lines)
        distinct = len({match["name"] for match in matches}) > 1
        if len(matches) == len(lines) and distinct and (counting or not spaced):
            reading.add(Finding(where, None, None, "numbered", "the numbers are dropped"))
            lines = [match["name"] for match in matches]
            break
    lines = [re.sub(r'^"(.*)"$', r"\1", line.strip(",; ")) for line in lines]
    pairs = [line.partition(": ")[::2] for line in lines]
    # "Gull: herring" is a name.
    if any(len(description.split()) >= 3 for _, description in pairs):
        reading.add(Finding(where, None, None, "descriptions", "they follow a name and a colon"))
        return pairs
    return [(line, "") for line in lines]


def _of_values(where: str, values: Any) -> list[tuple[str, str]]:
    def are_texts(each: Any) -> bool:
        is_list = isinstance(each, Collection) and not isinstance(each, str | Mapping)
        return is_list and all(isinstance(item, str) for item in each)

    if are_texts(values):
        return [(name, "") for name in values]
    if isinstance(values, Mapping) and values:
        if any(all(text_of(e).isdecimal() for e in side) for side in (values, values.values())):
            listed = read_class_names(values)
            return [(name, "") for name in (listed.names if listed else ())]
        lists = {name: [each] if isinstance(each, str) else each for name, each in values.items()}
        if all(map(are_texts, lists.values())):
            return [(name, text) for name, texts in lists.items() for text in texts or [""]]
    raise InputError(f"{where} needs a list of names, or each name with its descriptions.")


def _of_table(table: Table, attributes: Sequence[str] | None) -> Wording:
    headings = [heading for heading in table.columns if heading != table.index]
    # A frame has headings in any case. In a sheet, the first row may be a class.
    is_headed = 0 in table.sheet.head or any(
        HEADING.fullmatch(fold(each)) or DESCRIPTION.fullmatch(fold(each)) for each in headings
    )
    if len(table.columns) == 1:
        names = [*headings[is_headed or table.bare :], *table.texts(next(iter(table.columns)))]
        return _of_pairs(table.name, [(name, "") for name in names], attributes)
    table, key = upright(table, (), False, attributes or ())
    if key is None:
        raise InputError(f"{table.name} needs a column 'class', with the classes' names.")
    worded = [
        heading
        for heading in table.columns
        if heading != key and is_sentences(table, heading) and not NOTE.fullmatch(fold(heading))
    ]
    # Under a role of their own, since here they count beside attributes.
    roles = assign_roles(table, "attribute", {key: "name"} | dict.fromkeys(worded, "descriptions"))
    columns = data_columns(table, roles) if attributes is None else tuple(attributes)
    if not (is_headed or "attribute" in roles.values()):
        raise InputError(f"{table.name} has no header. Start it with a row: class,description")
    table.require(columns)
    check_limit(table.name, "attributes", len(columns))
    check_names(table, key, repeats=not columns)
    rows = zip(*map(table.texts, (key, *worded)), strict=True)
    pairs = [(name, text) for name, *texts in rows for text in [*filter(None, texts)] or [""]]
    wording = _of_pairs(table.name, pairs, None)
    return (
        replace(wording, attributes=columns, values=table.numbers(columns)) if columns else wording
    )


def _of_pairs(
    where: str, pairs: Sequence[tuple[str, str]], attributes: Sequence[str] | None
) -> Wording:
    """From each name with one description, or with none. A name may have several pairs."""
    if attributes:
        raise InputError(f"{where} needs the model's attributes too, such as {attributes[0]!r}.")
    classes: dict[str, tuple[str, list[str]]] = {}
    for name, description in ((text_of(name), text_of(text)) for name, text in pairs):
        if not fold(name):
            raise InputError(f"{where} has a class without a name. Name it, or remove it.")
        _, descriptions = classes.setdefault(fold(name), (name, []))
        if not description and "" in descriptions:
            raise InputError(f"{where} lists {name!r} twice. Keep one line for each class.")
        descriptions.append(description)
    if not classes:
        raise InputError(f"{where} is empty. It needs a class on each line.")
    check_limit(where, "classes", len(classes))
    names = tuple(name for name, _ in classes.values())
    described = tuple(tuple(filter(None, texts)) for _, texts in classes.values())
    return Wording(where, names, described, (), np.zeros((len(names), 0)))
