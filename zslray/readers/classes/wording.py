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
from zslray.readers.classes import layout
from zslray.readers.classes.lists import holds_records, list_lines, of_lines, of_values
from zslray.readers.files import JSON_LINES, RECORDS
from zslray.readers.reading import Reading
from zslray.readers.tables import Column, Table, open_table
from zslray.readers.tables.headings import COMMON_NAME, DESCRIPTION, OF_CLASSES
from zslray.readers.tables.records import frame_of, read_document
from zslray.readers.tables.roles import assign_roles, data_columns
from zslray.readers.tables.sheets import BINARY, Frame

Worded: TypeAlias = str | Path | Collection[str] | Mapping[str, str | Sequence[str]] | pd.DataFrame
SHOWN = 20

log = logging.getLogger(__name__)


def worded_classes(given: Worded, reading: Reading, attributes: Sequence[str] | None) -> ClassTable:
    """A list with a class on each line, a table, or a list or dict in Python, JSON or YAML."""
    found = _open(given, reading, attributes or ())
    classes = _of_table(found, attributes) if isinstance(found, Table) else found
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
        return layout.open_classes(given, reading, attributes)
    if saved:
        lines = list(islice(list_lines(given), LIMITS["classes"] + 1))
        check_limit(where, "classes", len(lines) * (suffix in JSON_LINES or suffix not in RECORDS))
        if not holds_records(given):
            if _is_table(lines, suffix, reading):
                return layout.open_classes(given, reading, attributes)
            return of_lines(where, lines, reading)
        given = read_document(given)
    if listed := of_values(where, given, reading, saved):
        return replace(listed, aliases=())
    if isinstance(given, Mapping) and isinstance(given.get("categories"), list):
        given = given["categories"]  # As in COCO's annotations.
    headings = (*layout.CLASS_HEADINGS, "name", "description", fold(reading.key or "class"))
    frame = Frame(frame_of(where, given, "classes", headings), where)
    return open_table(frame, "classes", headings, reading)


def _is_table(lines: Sequence[str], suffix: str, reading: Reading) -> bool:
    """In a plain list a comma is part of a name, as in `tench, Tinca tinca`."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(",;") for line in lines[:50]]
    if all(re.fullmatch(r"\d+[,;\t][^,;\t]*|[^,;\t]*[,;\t]\d+|n\d{8}\t.*", line) for line in bare):
        return False
    cells = [fold(cell.strip('" ')) for cell in re.split(r"[,;\t]", lines[0].strip(",;"))]
    headed = any(map(OF_CLASSES.fullmatch, cells)) or fold(reading.key or "class") in cells
    split = sum(bool(re.search("[,;\t]", line)) for line in bare)
    if headed and len(cells) > 1 and 2 * split > len(bare):
        return True
    return split > 0 if suffix in (".csv", ".tsv") else any("\t" in line for line in bare)


def _of_table(table: Table, attributes: Sequence[str] | None) -> ClassTable:
    columns, asked = table.besides(), table.reading.key
    # A frame has headings in any case. In a sheet, the first row may be a class.
    is_headed = bool(asked or table.sheet.frame) or any(
        OF_CLASSES.fullmatch(each.title) or DESCRIPTION.fullmatch(each.title) for each in columns
    )
    key = table.require([asked])[0] if asked else _common_names(table)
    if len(table.body) == 1:
        top = [] if is_headed or table.bare else [column.heading for column in columns]
        names = [*top, *table.columns[0].texts]
        return ClassTable.of(table.name, ((name, "") for name in names), repeats=bool(asked))
    if key is None:
        table, key = layout.upright(table, (), False, attributes or ())
    if key is None or (not is_headed and all(each.is_worded for each in table.besides(key))):
        raise InputError(
            f"{table.name} has no header that shows where the names are. Name their column with "
            "--class-column, or start the table with a row like: class,description"
        )
    worded, repeats = layout.descriptions_in(key), bool(asked) and not key.is_distinct
    # Not "description", which is the role that an import sets aside where there are attributes.
    given: dict[Column | None, str] = dict.fromkeys(worded, "descriptions")
    roles = assign_roles(table, "attribute", given | {key: "name"}, optional=True)
    if attributes is None:
        attributes = () if repeats else data_columns(roles)
    table.check_learnt(attributes)
    return layout.classes_of(table, key, attributes, worded, repeats)


def _common_names(table: Table) -> Column | None:
    """In a checklist they come before a column `class`, which there is a rank and repeats."""
    if (rank := table.find(*layout.CLASS_HEADINGS)) and rank.is_distinct:
        return None
    if common := [each for each in table.besides() if COMMON_NAME.fullmatch(each.title)]:
        return common[0]
    plain = table.find("name")
    return plain if plain and plain.is_worded and plain.is_distinct else None
