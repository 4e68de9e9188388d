"""Lists of classes: a name on each line, or in JSON, YAML or Python, perhaps with numbers."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zslray.data.classes import ClassTable
from zslray.data.dataset import Floats
from zslray.data.names import NameIndex, are_units, fold, repeat, text_of
from zslray.errors import InputError
from zslray.readers.files import RECORDS, WORKBOOKS, read_lines
from zslray.readers.reading import Reading
from zslray.readers.tables.cells import is_prose
from zslray.readers.tables.headings import OF_CLASSES
from zslray.readers.tables.records import read_document, unwrapped
from zslray.readers.tables.sheets import NESTED, open_sheets

NUMBERED = (
    re.compile(
        r"([A-Za-z]+\d+\s+)?\"?(?P<number>\d+)\"?(?P<gap>\s+[-–]\s|[.:)]?[\s,;|=]+|[:)])(?P<name>.+)"
    ),
    re.compile(r"(?P<number>0|[1-9]\d*)(?P<gap>\.)(?P<name>\D.*)"),
    re.compile(r"(?P<name>.+?)(?P<gap>\s*[,;:|=\t]\s*| +)(?P<number>\d+)"),
)
CODE = re.compile(r"[{\[]\s*[\"'{\d].*|.*[{\[]|\w+ ?= ?[{\[].*|<\?xml.*")


def read_class_names(given: str | Path | Collection[Any]) -> ClassTable:
    """What --class-names takes: a list whose numbers, if it has any, are the classes' aliases."""
    if not isinstance(given, str | Path):
        names = given if isinstance(given, Mapping) else list(map(text_of, given))
        listed = of_values("class_names", names, Reading())
    elif holds_records(given):
        listed = of_values(str(given), read_document(given), Reading())
    elif Path(given).suffix.lower() in WORKBOOKS:
        columns = open_sheets(given, "classes", ())[0].body(1)[1]
        rows = ("\t".join(map(text_of, cells)).strip() for cells in zip(*columns, strict=True))
        listed = of_lines(str(given), list(filter(None, rows)), Reading(), coded=True)
    else:
        listed = of_lines(str(given), list(list_lines(given)), Reading(), coded=True)
    if listed is None:
        raise InputError(f"{given} needs a list of names, such as a class on each line.")
    if len(set(map(int, listed.aliases))) < len(listed.aliases):
        raise InputError(f"{listed.file} lists a number twice. Keep one line for each class.")
    return listed


def holds_records(file: str | Path) -> bool:
    """A YAML list at the top of its file is read as the lines that it is."""
    return Path(file).suffix.lower() in RECORDS and not all(
        line.startswith("- ") for line in list_lines(file)
    )


def attribute_names(file: Path, vectors: Floats) -> tuple[str, ...]:
    """A benchmark's list: one name on each line, after its number if the lines are numbered."""
    if len(lines := [line for _, line in read_lines(file)]) != vectors.shape[1]:
        raise InputError(
            f"{file} has {len(lines)} names, and the classes have {vectors.shape[1]} attributes. "
            "Give one name on each line, and nothing else."
        )
    matches = [NUMBERED[0].fullmatch(line) for line in lines]
    return tuple(match["name"] for match in matches if match) if all(matches) else tuple(lines)


def list_lines(file: str | Path) -> Iterator[str]:
    return (line for _, line in read_lines(file) if not line.startswith(("# ", "```")))


def of_lines(where: str, lines: list[str], reading: Reading, coded: bool = False) -> ClassTable:
    """Each line is a name, or `name: description`. A `coded` list is one of numbers and names."""
    if lines and CODE.fullmatch(lines[0]):
        raise InputError(
            f"{where} holds code, {lines[0][:20]!r}…. Save it with a name on each line."
        )
    top = lines[0].strip('",; ') if lines else ""
    if (OF_CLASSES.fullmatch(fold(top)) and not reading.asks("keep", top)) or top == reading.key:
        remedy = "" if top == reading.key else f"--keep {top!r} makes it one"
        reading.say(where, "header", f"{top!r} is no class", remedy=remedy)
        lines = lines[1:]
    if all(line[:2] in ("- ", "* ") for line in lines):
        lines = [line[2:] for line in lines]
    names, numbers = _unnumbered(lines, coded)
    if numbers:
        reading.say(where, "numbered", f"{lines[-1]!r} is the class {names[-1]!r}")
    names = [_unquoted(name.strip(",; ")) for name in names]
    pairs = [name.partition(": ")[::2] for name in names]
    # "Gull: herring" is a name.
    if not coded and any(len(description.split()) >= 3 for _, description in pairs):
        reading.say(where, "descriptions", "they follow a name and a colon")
    else:
        pairs = [(name, "") for name in names]
    return replace(ClassTable.of(where, pairs), aliases=tuple(numbers) if coded else ())


def _unquoted(name: str) -> str:
    if re.fullmatch(r'"([^"]|"")*"', name):
        return name[1:-1].replace('""', '"')
    return name[1:-1] if re.fullmatch(r"'.*'", name) and " '" not in name else name


def _unnumbered(lines: list[str], coded: bool) -> tuple[list[str], list[str]]:
    """The names and their numbers, if those count the lines or stand in a column of their own."""
    for pattern in NUMBERED:
        found = list(filter(None, map(pattern.fullmatch, lines)))
        names, written, gaps = (
            [match[part] for match in found] for part in ("name", "number", "gap")
        )
        if len(set(names)) < 2 or not all(map(pattern.fullmatch, lines[-len(found) :])):
            continue
        numbers, leads = list(map(int, written)), pattern is not NUMBERED[2]
        is_spaced = all(set(gap) == {" "} for gap in gaps)
        counts = sorted(numbers) in ([*range(n, n + len(numbers))] for n in (0, 1))
        if is_spaced:
            # "Formula 1" and "Playstation 2" may well count by chance.
            counts &= leads or 0 in numbers or len(numbers) > 2
            fits = (counts or (coded and leads)) and not (
                are_units(names, numbers[0]) if leads else repeat(names)
            )
        elif "\t" not in gaps[0] and all(name[0 if leads else -1].isdigit() for name in names):
            fits = counts and gaps[0][-1] == " "  # Not 1,000 or 16:9.
        else:
            rises = leads and numbers == sorted(set(numbers))
            fits = counts or coded or rises or gaps[0] in ("\t", ",", ";", "|", "=")
        # A title may stand above a list that is known to be numbered.
        if fits and (
            len(found) == len(lines) or (coded and counts and 3 * len(found) > 2 * len(lines))
        ):
            gap = gaps[0]
            if coded and gap in "\t,;" and all(gap in name and name[0] != '"' for name in names):
                names = [name.partition(gap)[0] for name in names]  # The rest are other columns.
            return names, written
    return lines, []


def of_values(where: str, values: Any, reading: Reading, saved: bool = True) -> ClassTable | None:
    """Names that are listed, numbered or described. Any other shape gives None.

    What another tool has `saved` may keep its list under a key, which in Python would be a class.
    """
    values = _entries(where, unwrapped(values), reading, saved)
    if _are_names(values):
        return ClassTable.of(where, ((name, "") for name in values))
    if not isinstance(values, Mapping) or not values:
        return None
    keys, entries = list(map(text_of, values)), list(values.values())
    if all(map(str.isdecimal, keys)) and all(_are_names(e) and len(e) == 2 for e in entries):
        # As in ImageNet's index, {"0": ["n01440764", "tench"]}.
        entries = [e[1] if re.fullmatch(r"\S*\d\S*", text_of(e[0])) else e for e in entries]
        if not all(isinstance(e, str) or all(is_prose([str(t)]) for t in e) for e in entries):
            raise InputError(f"{where} has two names for each number. Keep one: number: name.")
    if sum(bool(OF_CLASSES.fullmatch(fold(key))) for key in keys) > 1 and all(
        map(_are_names, entries)
    ):
        return None  # A table by column.
    if not any(isinstance(entry, NESTED) for entry in entries):
        cells = list(map(text_of, entries))
        for names, numbers in ((cells, keys), (keys, cells)):
            if all(map(str.isdecimal, numbers)):
                return replace(
                    ClassTable.of(where, ((n, "") for n in names)), aliases=tuple(numbers)
                )
        if is_prose(keys) and all(cells) and not is_prose(cells):
            raise InputError(
                f"{where} gives sentences their classes. Turn it round: name: [sentences]."
            )
    lists = [[entry] if isinstance(entry, str) else entry for entry in entries]
    if not all(_are_names(own) and all(isinstance(text, str) for text in own) for own in lists):
        return None
    if all(len(own) > 1 and not is_prose(own) for own in lists) and saved:
        remedy = f"--class-column {keys[0]!r} takes its list"
        reading.say(where, "descriptions", f"{keys[0]!r} is taken for a class", remedy=remedy)
    return ClassTable.of(
        where, ((k, text) for k, own in zip(keys, lists, strict=True) for text in own or [""])
    )


def _entries(where: str, values: Any, reading: Reading, saved: bool) -> Any:
    """The classes in a dict that holds them under one key, as YOLO's data.yaml does."""
    if not isinstance(values, Mapping):
        return values
    inner = [key for key in values if isinstance(values[key], NESTED)]
    headed = [key for key in inner if key == "id2label" or OF_CLASSES.fullmatch(fold(str(key)))]
    if reading.key in inner and not (headed[1:] or set(inner) & {"description", "descriptions"}):
        return values[reading.key]
    is_lone = (
        len(values) == len(inner) == 1
        and saved
        and _are_names(values[inner[0]])
        and not is_prose(list(map(str, values[inner[0]])))
    )
    if is_lone or (
        len(headed) == 1 and (len(inner) < len(values) or len(inner) == 1 or "id2label" in inner)
    ):
        key = (headed or inner)[0]
        reading.say(where, "list", f"the classes are those under {key!r}")
        return values[key]
    return values


def _are_names(values: Any) -> bool:
    is_list = isinstance(values, Collection) and not isinstance(values, str | bytes | Mapping)
    return is_list and all(isinstance(each, str) or type(each) is int for each in values)


def name_classes(
    file: str, count: int, own: Sequence[str], listed: ClassTable | None, labels: Collection[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names and numbers of a table's `count` rows, given its `own` names or numbers, if any."""
    if listed is None:
        if not own and not (own := _count_from(file, labels or ["0"], count)):
            raise InputError(f"Nothing in {file} names the classes. List them: --class-names F")
        return tuple(own), ()
    names, numbers, by_name = listed.names, list(listed.aliases), NameIndex(listed.names)
    own_are_numbers = bool(own) and all(by_name.find(name) is None for name in own)
    if not numbers:
        cited = own if own_are_numbers else labels
        if any(by_name.find(name) is None for name in cited):
            numbers = _count_from(file, cited, len(names))
    if own:
        index = NameIndex(numbers) if own_are_numbers else by_name
        if missing := [name for name in own if index.find(name) is None]:
            raise InputError(f"The class names lack {missing[0]!r}, which is a class in {file}.")
        order = [index.find(name) or 0 for name in own]
    elif count == len(names):
        order = sorted(range(count), key=lambda at: int(numbers[at]) if numbers else at)
    else:
        raise InputError(f"{file} has {count} rows, and there are {len(names)} class names.")
    spelt = [names[at] for at in order] if own_are_numbers or not own else list(own)
    return tuple(spelt), tuple(numbers[at] for at in order if numbers)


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
