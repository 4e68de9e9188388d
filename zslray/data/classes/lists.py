"""Lists of class names, and the numbers by which labels refer to classes."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from zslray.data.classes.matching import Names, fold
from zslray.data.tables.cells import text_of
from zslray.data.tables.records import read_document
from zslray.data.tables.sheets import open_sheets
from zslray.data.tables.textfiles import read_lines, reading
from zslray.errors import InputError

ClassNames: TypeAlias = str | Path | Collection[Any] | None

NUMBERED_LINES = (
    re.compile(r"\"?(?P<number>\d+)\"?(?P<gap>\s+[-–]\s|[.:)]?[\s,;|=]+|[:)])(?P<name>.+)"),
    re.compile(r"(?P<number>0|[1-9]\d*)(?P<gap>\.)(?P<name>\D.*)"),
    re.compile(r"(?P<name>.+?)(?P<gap>\s*[,;:|=\t]\s*| +)(?P<number>\d+)"),
)
HEADER = re.compile(r"(\W*(class|label|category|name|id|idx|index|number|no)(es|s)?)+\W*")


class NameList(NamedTuple):
    names: list[str]
    numbers: list[str]
    """Empty, unless every name has one."""


def read_class_names(given: ClassNames) -> NameList | None:
    """A file with a name on each line, numbered or not; or a list or dict, in Python or JSON."""
    if given is None:
        return None
    where = given if isinstance(given, str | Path) else "class_names"
    if isinstance(given, str | Path) and Path(given).suffix.lower() == ".json":
        with reading(given):
            listed = _from_values(read_document(given))
    elif isinstance(given, str | Path):
        lines = _lines(given)
        listed = _from_lines(lines[bool(lines and HEADER.fullmatch(fold(lines[0]))) :])
    else:
        listed = _from_values(given)
    if not listed.names or not all(listed.names):
        raise InputError(f"{where} needs a name for each class, one on each line.")
    for column in (list(map(fold, listed.names)), list(map(int, listed.numbers))):
        if len(set(column)) < len(column):
            twice = next(each for at, each in enumerate(column) if each in column[:at])
            raise InputError(f"{where} lists {twice!r} twice. Keep one line for each class.")
    return listed


def read_numbered(file: str | Path) -> tuple[str, ...]:
    """One name on each line, after its number if the lines are numbered."""
    lines = [line for _, line in read_lines(file)]
    matches = [NUMBERED_LINES[0].fullmatch(line) for line in lines]
    return tuple(match["name"] for match in matches if match) if all(matches) else tuple(lines)


def name_classes(
    file: str, count: int, own: Sequence[str], listed: NameList | None, labels: Collection[str]
) -> NameList:
    """The names and numbers of a table's `count` rows, given its `own` names or numbers, if any."""
    if listed is None:
        if not own and not (own := _count_from(file, labels or ["0"], count)):
            raise InputError(f"Nothing in {file} names the classes. List them: --class-names F")
        return NameList(list(own), [])
    names, numbers = listed
    by_name = Names(names)
    own_are_numbers = bool(own) and all(by_name.find(name) is None for name in own)
    if not numbers:
        cited = own if own_are_numbers else labels
        if any(by_name.find(name) is None for name in cited):
            numbers = _count_from(file, cited, len(names))
    if own:
        index = Names(numbers) if own_are_numbers else by_name
        if missing := [name for name in own if index.find(name) is None]:
            raise InputError(f"The class names lack {missing[0]!r}, which is a class in {file}.")
        order = [index.find(name) or 0 for name in own]
    elif count == len(names):
        order = sorted(range(count), key=lambda at: int(numbers[at]) if numbers else at)
    else:
        raise InputError(f"{file} has {count} rows, and there are {len(names)} class names.")
    spelt = [names[at] for at in order] if own_are_numbers or not own else list(own)
    return NameList(spelt, [numbers[at] for at in order if numbers])


def count_among(names: Collection[str], wanted: Collection[str]) -> int:
    """How many of the wanted names are there, however they are spelt."""
    index = Names(list(set(map(fold, names))))
    return sum(index.find(fold(name)) is not None for name in wanted)


def _count_from(file: str, labels: Collection[str], count: int) -> list[str]:
    """Numbers for classes that have only an order, from 0 or from 1, as the labels show."""
    matches = [re.fullmatch(r"(\d+)([.,]0+)?", label) for label in labels]
    if not (numbers := [int(match[1]) for match in matches if match]):
        return []
    if 0 < min(numbers) <= max(numbers) < count:
        raise InputError(
            f"The labels run from {min(numbers)} to {max(numbers)}, so they may count the {count} "
            f"classes of {file} from 0 or from 1. Give each class its number, with lines like "
            f"'1 horse' in --class-names F, or in Python: class_names=range(1, {count + 1})"
        )
    first = min(1, *numbers)
    return [str(number) for number in range(first, first + count)]


def _lines(file: str | Path) -> list[str]:
    if Path(file).suffix.lower() != ".xlsx":
        return [line for _, line in read_lines(file)]
    columns = open_sheets(file, "classes", ())[0].body(1)[1]
    rows = ("\t".join(map(text_of, cells)).strip() for cells in zip(*columns, strict=True))
    return list(filter(None, rows))


def _from_lines(lines: list[str]) -> NameList:
    for pattern in NUMBERED_LINES:
        matches = list(filter(None, map(pattern.fullmatch, lines)))
        names, numbers = ([match[part] for match in matches] for part in ("name", "number"))
        # "3 series" and "5 series" are names.
        if len(set(names)) < 2 or not all(map(pattern.fullmatch, lines[-len(matches) :])):
            continue
        # A title or a header may stand above, and "Boeing 737" is a name, unless the numbers count.
        counts = sorted(map(int, numbers)) in ([*range(n, n + len(numbers))] for n in (0, 1))
        sure = len(matches) == len(lines) and (
            pattern is NUMBERED_LINES[0] or matches[0]["gap"] != " "
        )
        if sure or (counts and len(matches) > 2 * (len(lines) - len(matches))):
            gap = matches[0]["gap"]
            if gap in ("\t", ",", ";") and all(gap in name and name[0] != '"' for name in names):
                names = [name.partition(gap)[0] for name in names]  # The rest are other columns.
            return NameList(list(map(_bare, names)), numbers)
    return NameList(list(map(_bare, lines)), [])


def _bare(name: str) -> str:
    return text_of(re.sub(r"""^(["'])(.*)\1$""", r"\2", name.strip(",; ")))


def _from_values(values: Collection[Any]) -> NameList:
    if not isinstance(values, Mapping):
        return NameList(list(map(text_of, values)), [])
    keys, entries = list(map(text_of, values)), list(map(text_of, values.values()))
    for names, numbers in ((entries, keys), (keys, entries)):
        if all(map(str.isdecimal, numbers)):
            return NameList(names, numbers)
    return NameList([], [])
