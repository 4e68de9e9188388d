"""Classes as a user words them: names, perhaps with descriptions and attributes."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from zslray.data.classes import ClassTable, spoken
from zslray.data.limits import LIMITS, check_limit
from zslray.data.names import fold
from zslray.errors import InputError
from zslray.readers.classes.layout import (
    CLASS_HEADINGS,
    classes_of,
    descriptions_in,
    open_classes,
    upright,
)
from zslray.readers.classes.lists import holds_records, list_lines, of_lines, of_values
from zslray.readers.files import JSON_LINES, RECORDS
from zslray.readers.reading import Reading
from zslray.readers.tables import Table
from zslray.readers.tables.headings import COMMON_NAME, DESCRIPTION, OF_CLASSES
from zslray.readers.tables.records import frame_of, read_document
from zslray.readers.tables.roles import assign_roles, data_columns, is_worded
from zslray.readers.tables.sheets import BINARY, Frame, frame_sheet

Worded: TypeAlias = str | Path | Collection[str] | Mapping[str, str | Sequence[str]] | pd.DataFrame
SHOWN = 20

log = logging.getLogger(__name__)


def worded_classes(given: Worded, reading: Reading, attributes: Sequence[str] | None) -> ClassTable:
    """A list with a class on each line, a table, or a list or dict in Python, JSON or YAML."""
    found = _open(given, reading, attributes or ())
    classes = (
        _of_table(found, attributes) if isinstance(found, Table) else replace(found, aliases=())
    )
    if attributes and not classes.attributes:
        raise InputError(
            f"{classes.file} needs the model's attributes too, like {attributes[0]!r}."
        )
    pairs = zip(classes.names, spoken(classes.names), strict=True)
    if changed := [f"{name!r} as {words!r}" for name, words in pairs if name != words]:
        more = f", and {len(changed) - SHOWN:,} more likewise" if changed[SHOWN:] else ""
        log.info("The model reads %s%s.", ", ".join(changed[:SHOWN]), more)
    return classes


def _open(given: Any, reading: Reading, attributes: Sequence[str]) -> ClassTable | Table:
    saved = isinstance(given, str | Path)
    where = str(given) if saved else "classes"
    suffix = Path(re.sub(r"(?i)(?<=\.xls[xm])#.*", "", where)).suffix.lower()
    if isinstance(given, pd.DataFrame) or suffix in BINARY:
        return open_classes(given, reading, attributes)
    if saved:
        lines = list(islice(list_lines(given), LIMITS["classes"] + 1))
        check_limit(where, "classes", len(lines) * (suffix in JSON_LINES or suffix not in RECORDS))
        if not holds_records(given):
            if _is_table(lines, suffix, reading):
                return open_classes(given, reading, attributes)
            return of_lines(where, lines, reading)
        given = read_document(given)
    if listed := of_values(where, given, reading, saved):
        return listed
    if isinstance(given, Mapping) and isinstance(given.get("categories"), list):
        given = given["categories"]  # As in COCO's annotations.
    headings = (*CLASS_HEADINGS, "name", "description", fold(reading.key or "class"))
    frame = Frame(frame_of(where, given, "classes", headings), where)
    sheet = frame_sheet(frame, "classes", headings)
    return Table(sheet, 0, sheet.head[0], reading)


def _is_table(lines: Sequence[str], suffix: str, reading: Reading) -> bool:
    """In a plain list a comma is part of a name, as in `tench, Tinca tinca`."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(",;") for line in lines[:50]]
    if all(re.fullmatch(r"\d+[,;\t][^,;\t]*|[^,;\t]*[,;\t]\d+|n\d{8}\t.*", line) for line in bare):
        return False
    cells = [fold(cell.strip('" ')) for cell in re.split(r"[,;\t]", lines[0].strip(",;"))]
    headed = any(
        OF_CLASSES.fullmatch(cell) or cell == fold(reading.key or "class") for cell in cells
    )
    separator = "[,;\t]" if suffix in (".csv", ".tsv") else "\t"
    split = sum(bool(re.search("[,;\t]", line)) for line in bare)
    return (headed and len(cells) > 1 and 2 * split > len(bare)) or any(
        re.search(separator, line) for line in bare
    )


def _of_table(table: Table, attributes: Sequence[str] | None) -> ClassTable:
    headings, asked = [name for name in table.columns if name != table.index], table.reading.key
    # A frame has headings in any case. In a sheet, the first row may be a class.
    is_headed = bool(asked or table.frame) or any(
        OF_CLASSES.fullmatch(fold(each)) or DESCRIPTION.fullmatch(fold(each)) for each in headings
    )
    table.require([asked] if asked else [])
    if len(table.columns) == 1:
        names = [*headings[is_headed or table.bare :], *table.texts(next(iter(table.columns)))]
        return ClassTable.of(table.name, ((name, "") for name in names), repeats=bool(asked))
    common = next((name for name in headings if COMMON_NAME.fullmatch(fold(name))), None)
    if common is None and (plain := table.find("name")) and is_worded(table, plain):
        common = plain if len(set(table.texts(plain))) == len(table.rows) else None
    key = table.find(asked) if asked else common
    if key is None or not (asked or _ranks_first(table)):
        table, key = upright(table, (), False, attributes or ())
    if key is None or not (is_headed or _has_numbers(table, key)):
        raise InputError(
            f"{table.name} has no header that shows where the names are. Name their column with "
            "--class-column, or start the table with a row like: class,description"
        )
    worded = descriptions_in(table, key)
    # Not "description", which is the role that an import sets aside where there are attributes.
    given = {key: "name"} | dict.fromkeys(worded, "descriptions")
    repeats = bool(asked) and len(set(table.texts(key))) < len(table.rows)
    roles = assign_roles(table, "attribute", given, optional=True)
    if attributes is None:
        attributes = () if repeats else data_columns(table, roles)
    table.require(attributes)
    return classes_of(table, key, attributes, worded, repeats)


def _ranks_first(table: Table) -> bool:
    """Whether a checklist's common names come before a column `class`, which there is a rank."""
    heading = table.find(*CLASS_HEADINGS)
    return heading is None or len(set(table.texts(heading))) < len(table.rows)


def _has_numbers(table: Table, key: str) -> bool:
    return any(
        not is_worded(table, name) for name in table.columns if name not in (key, table.index)
    )
