"""What each column is for, by its heading and by what it holds."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslray.data.dataset import UNLABELLED, Floats, Indices
from zslray.data.names import fold, text_of
from zslray.errors import InputError
from zslray.readers.tables.cells import CROSSES, DASHES, NO, TICKS, YES, is_prose, word_of
from zslray.readers.tables.headings import (
    DATED,
    DESCRIPTION,
    FLAG,
    FOLD,
    NOTE,
    NUMBER,
    SPLIT,
    SUMMARY,
    TEXT,
    spaced,
)
from zslray.readers.tables.table import INDEX, Table

MEASURE = re.compile(r"\W*\d[\W\d]*([^\W\d]{1,2}\W*|\s\S+)?")
DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-./])\d\d?\3\d{2,4})([ T].*)?|\d\d?(:\d\d)+")
MISSING = {"?", "na", "n/a", "#n/a", "nan", "null", "inf", "-inf"}
MOST_WORDS, MOST_FOLDS = 50, 20


class Role(NamedTuple):
    """What a column is for. One that the user chose has no reason."""

    name: str
    why: str = ""
    remedy: str = ""
    """The option that undoes it. {one} stands for "a feature" or "an attribute"."""


Found = dict[str, Role]
USES, MAKES, DROPS = "--keep uses it", "--keep makes it {one}", "--ignore drops it"
SENTENCES = "it holds free text"
DECIDED = Role("data", "the label decides it, so it may give the label away", DROPS)


@dataclass
class _Column:
    """What the rules ask of a column, each worked out once and only if need be."""

    table: Table
    heading: str
    of_samples: bool
    labels: Indices | None
    worded: bool

    @cached_property
    def texts(self) -> list[str]:
        return [fold(text) * (text not in DASHES) for text in self.table.texts(self.heading)]

    @cached_property
    def words(self) -> set[str]:
        return set(self.texts) - {""}

    @cached_property
    def values(self) -> Floats:
        return self.table.values(self.heading)

    @cached_property
    def is_serial(self) -> bool:
        """Whether each row has a whole number of its own."""
        whole = self.values[0].is_integer() and (self.values == self.values.round()).all()
        return bool(whole) and len(np.unique(self.values)) == len(self.values)

    @property
    def rises(self) -> bool:
        return self.is_serial and len(self.values) >= 5 and bool((np.diff(self.values) > 0).all())

    @property
    def is_run(self) -> bool:
        return self.is_serial and np.ptp(self.values) + 1 == len(self.values) >= 5

    def has(self, test: Callable[[Table, str], object]) -> object:
        return test(self.table, self.heading)

    def headed(self, *patterns: re.Pattern[str]) -> bool:
        title = fold(self.heading) if self.worded else spaced(self.heading)
        return any(pattern.fullmatch(title) for pattern in patterns)

    @cached_property
    def follows(self) -> int:
        if self.labels is None:
            return 0
        return _follows(_codes(self.texts) if self.worded else self.values, self.labels)


Rule = tuple[Callable[[_Column], object], Role]
"""A test, and the role of a column that passes it. The first to fit decides."""
FOR_WORDS: tuple[Rule, ...] = (
    (lambda c: not c.of_samples and c.headed(DESCRIPTION), Role("description")),
    (lambda c: c.headed(NOTE, SPLIT), Role("note", "by its heading")),
    (lambda c: c.headed(FOLD), Role("note", "it marks folds", USES)),
    (lambda c: c.words & (TICKS | CROSSES) and "" in c.texts, Role("doubt", "ticks among words")),
    (lambda c: _is_sparse(c.texts), Role("note", "it is mostly empty", USES)),
    (lambda c: c.follows, Role("note", "the label decides it", USES)),
    (lambda c: c.of_samples and len(c.words) > 1 and c.has(holds_text), Role("text", SENTENCES)),
    (lambda c: c.has(is_sentences) and _describes(c), Role("description", SENTENCES)),
    (lambda c: c.has(is_sentences), Role("note", SENTENCES)),
    (lambda c: len(c.words) == len(c.texts), Role("name", "each row has its own", USES)),
    (
        lambda c: len(c.words) in (1, sum(map(bool, c.texts))),
        Role("note", "it groups no rows", USES),
    ),
    (lambda c: "" in c.texts or c.words & MISSING, Role("doubt", "words with gaps")),
    (lambda c: len(c.words) > MOST_WORDS, Role("doubt", f"over {MOST_WORDS} different words")),
    (lambda c: True, Role("words", "words", "--ignore drops them")),
)
FOR_NUMBERS: tuple[Rule, ...] = (
    (lambda c: not np.isfinite(c.values).all() and c.headed(NOTE), Role("note", "by its heading")),
    (
        lambda c: np.isnan(c.values).all() and _is_unused(c),
        Role("note", "it is empty, or mostly so"),
    ),
    (lambda c: c.headed(DATED), Role("note", "it is headed like dates", MAKES)),
    (lambda c: _marks_split(c), Role("note", "it marks a split, or folds", MAKES)),
    (lambda c: c.is_serial and _counts(c), Role("number", "it numbers the rows", MAKES)),
    (lambda c: c.is_run, Role("doubt", "each of a run of numbers once")),
    (lambda c: c.rises, Role("data", "it rises from row to row", DROPS)),
    (lambda c: _counts_within(c), Role("number", "it numbers each label's rows", MAKES)),
    (lambda c: _is_label(c), Role("label", "it is the label again, as a number", MAKES)),
    (lambda c: c.follows, DECIDED),
    (lambda c: c.headed(NUMBER), Role("data", "it is headed like a number", DROPS)),
    (lambda c: True, Role("data")),
)


def assign_roles(
    table: Table,
    data: str,
    given: Mapping[str, str],
    labels: Indices | None = None,
    optional: bool = False,
) -> dict[str, str]:
    """Each column's role. Those used are "data", "words" or "text".

    `data` is what messages call the first: "attribute" or "feature". Where those are `optional`,
    a column that is in doubt or has gaps is a note.
    """
    found = {
        heading: Role(given[heading]) if heading in given else _role(table, heading, data, labels)
        for heading in table.columns
    }
    for heading, (role, why, _) in found.items():
        faults: dict[int, str] = {}
        if optional and role == "data" and not table.reading.asks("keep", heading):
            table.numbers([heading], faults)
        if optional and (faults or role == "doubt"):
            found[heading] = Role("note", f"it holds {'gaps' if faults else why}", USES)
        elif role == "doubt":
            raise _doubt(table, heading, why, f"{data}s, or notes")
    found |= _redundant(table, found, data, labels)
    found |= _beside_words(table, found, data)
    roles = {heading: role.name for heading, role in found.items()}
    for heading, (role, why, remedy) in found.items():
        remedy = remedy.format(one="a feature" if data == "feature" else "an attribute")
        if role == "words":
            words = "one for each word: " + ", ".join(words_of(table, heading))
            table.say(f"{data}s", words, heading, remedy=remedy)
        elif role == "description" and {"data", "words"} & set(roles.values()):
            table.say("note", "beside attributes, descriptions aren't used", heading)
        elif (role != "data" or why) and not (heading == INDEX and table.frame):
            table.say(data if role == "data" else role, why, heading, remedy=remedy)
    return roles


def _role(table: Table, heading: str, data: str, labels: Indices | None) -> Role:
    """A column's role, judged alone."""
    if heading == table.index:
        return Role("name" if is_worded(table, heading) else "number", "it is the index")
    if table.reading.asks("keep", heading):
        worded = 2 * np.isnan(table.filled(heading)).sum() > len(table.filled(heading))
        free = worded and 2 * len(words_of(table, heading)) > len(table.rows)
        if data == "feature" and (free or holds_text(table, heading)):
            return Role("text")
        return Role("words" if worded or _has_maybes(table, heading) else "data")
    if table.is_text(heading) and holds_dates(table, heading):
        return Role("note", "it holds dates")
    column = _Column(table, heading, data == "feature", labels, is_worded(table, heading))
    rules = FOR_WORDS if column.worded else FOR_NUMBERS
    return next(role for fits, role in rules if fits(column))


def _beside_words(table: Table, found: Found, data: str) -> Found:
    """The roles that change where descriptions or texts may be all the data."""
    roles, changed = {role.name for role in found.values()}, {}
    plain = [heading for heading in found if found[heading].name == "data"]
    if "description" in roles and len(plain) == 1 and not table.reading.asks("keep", plain[0]):
        values = table.values(heading := plain.pop())
        if (values != values.round()).any() or len(np.unique(values)) < len(values):
            raise _doubt(table, heading, "numbers", "the only attribute, or a note on descriptions")
        changed[heading] = Role("number", "it tells the classes apart", MAKES)
    for heading, (role, why, _) in found.items():
        if plain and role == "text" and why:
            if TEXT.fullmatch(fold(heading)):
                raise _doubt(table, heading, "text", "encoded beside the numbers, or a note")
            changed[heading] = Role("note", why, "--keep encodes it")
        elif not plain and role == "label" and why and "text" not in roles:
            changed[heading] = Role("data")  # Features without noise all follow from the label.
        elif not plain and role == "words" and why and roles & {"description", "text"}:
            changed[heading] = Role("note", remedy=f"--keep makes it {data}s")
    return changed


def _redundant(table: Table, found: Found, data: str, labels: Indices | None) -> Found:
    """Columns that only repeat others: the label as one flag for each class, or a row's total."""
    plain = [name for name in found if found[name].name == "data"]
    free = [name for name in plain if not table.reading.asks("keep", name)]
    if labels is not None and (flags := [name for name in free if found[name] is DECIDED]):
        known, values = labels != UNLABELLED, np.array(list(map(table.values, flags)))
        one_hot = np.isin(values[:, known], (0, 1)).all() and (values.sum(0)[known] == 1).all()
        if one_hot and len(flags) == len(np.unique(labels[known])):
            # An unseen class's flag is up only where all of these are down.
            for name in free:
                up = (own := table.values(name)) != 0
                if up.any() and (own[up] == 1).all() and not values[:, up].any():
                    flags.append(name)
            return dict.fromkeys(flags, Role("label", "it marks one label", MAKES))
    for name in (name for name in free if data == "attribute" and SUMMARY.fullmatch(fold(name))):
        others = np.nan_to_num([table.values(each) for each in plain if each != name])
        if len(others) > 1 and sums_up(table.values(name), others):
            return {name: Role("note", "it sums up the others", MAKES)}
    return {}


def sums_up(summary: Floats, rows: Floats) -> bool:
    """Whether this is the rows' sum or mean, but for rounding."""
    return any(np.allclose(summary, np.nansum(rows, 0) / n, 0.02, 0.01) for n in (1, len(rows)))


def data_columns(table: Table, roles: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the attributes or features, as `Table.numbers` takes them."""
    names = []
    for heading, role in roles.items():
        if role == "data":
            names.append(heading)
        elif role == "words":
            names += [f"{heading}={word}" for word in words_of(table, heading)]
    return tuple(names)


def words_of(table: Table, heading: str) -> list[str]:
    return sorted(set(map(word_of, set(table.texts(heading)))) - {""})


def is_worded(table: Table, heading: str) -> bool:
    """Whether a column holds words, and not numbers or yes and no, some of them faulty."""
    if not table.is_text(heading) or np.isfinite(values := table.values(heading)).all():
        return False
    texts = zip(table.texts(heading), values, strict=True)
    cells = [
        (text.casefold(), value) for text, value in texts if text and text.casefold() not in MISSING
    ]
    numeric = sum(bool(MEASURE.fullmatch(text[:40])) for text, _ in cells)
    words = any(np.isnan(value) for _, value in cells)
    return words and 2 * numeric < len(cells) and not _has_maybes(table, heading)


def is_sentences(table: Table, heading: str) -> bool:
    headed = bool(DESCRIPTION.fullmatch(fold(heading))) and is_worded(table, heading)
    return headed or is_prose(table.texts(heading))


def numbers_rows(values: Floats) -> bool:
    """Whether these count up: from 0 or 1, or for long enough to leave no doubt."""
    enough = len(values) > (2 if values[0] in (0, 1) else 3) and float(values[0]).is_integer()
    return enough and values[1] - values[0] == 1 and bool((np.diff(values) == 1).all())


def holds_text(table: Table, heading: str) -> bool:
    worded = is_worded(table, heading)
    return worded and bool(TEXT.fullmatch(fold(heading)) or is_sentences(table, heading))


def is_text_of_samples(table: Table, heading: str) -> bool:
    may_be = holds_text(table, heading) or table.reading.asks("keep", heading)
    return may_be and _role(table, heading, "feature", None).name == "text"


def is_feature(table: Table, heading: str) -> bool:
    return _role(table, heading, "feature", None).name == "data"


def holds_dates(table: Table, heading: str) -> bool:
    texts = (text for text in map(text_of, table.cells(heading)) if text)
    return bool(DATE.fullmatch(next(texts, ""))) and all(map(DATE.fullmatch, texts))


def _has_maybes(table: Table, heading: str) -> bool:
    texts = set(map(str.casefold, table.texts(heading)))
    both = bool(texts & YES and texts & NO) and not is_prose(texts)
    return both and bool(np.isnan(table.filled(heading)).any())


def _is_sparse(texts: list[str]) -> bool:
    return 2 * sum(bool(text) and text not in MISSING for text in texts) <= len(texts)


def _codes(texts: list[str]) -> Floats:
    # Not np.unique, which would pad every text to the longest.
    return np.asarray(pd.factorize(np.array(texts, object))[0], float)


def _describes(c: _Column) -> bool:
    return not c.of_samples and len(c.words) > 1 and "" not in c.texts


def _is_unused(c: _Column) -> bool:
    blank = c.table.blank(c.heading)
    return not c.table.is_ticked(c.heading) if blank.all() else blank.mean() > 0.5


def _marks_split(c: _Column) -> bool:
    if c.headed(FOLD):
        return bool(np.isin(c.table.filled(c.heading), range(-1, MOST_FOLDS + 1)).all())
    return c.headed(SPLIT, FLAG) and bool(np.isin(c.table.filled(c.heading), (0, 1)).all())


def _counts(c: _Column) -> bool:
    even = len(c.values) >= 10 and (c.is_run or not np.ptp(np.diff(c.values)))
    # What stands before the classes' names, and rises, numbers them.
    first, second, *_ = *c.table.columns, c.heading
    leads = c.rises and not c.of_samples and c.heading == first and is_worded(c.table, second)
    return bool(c.headed(NUMBER) or numbers_rows(c.values) or even or leads)


def _counts_within(c: _Column) -> bool:
    if c.labels is None or c.values[0] not in (0, 1) or np.sum(c.values == c.values[0]) < 2:
        return False
    steps = np.diff(c.values) == 1
    within = steps[(np.diff(c.labels) == 0) & (c.labels[1:] != UNLABELLED)]
    return bool(len(within) and within.all() and steps.sum() >= 8)


def _is_label(c: _Column) -> bool:
    return 0 < c.follows == len(np.setdiff1d(np.asarray(c.labels), [UNLABELLED]))


def _follows(values: Floats, labels: Indices) -> int:
    """How many values a column takes, if it varies and each label has just one. Otherwise 0."""
    labelled = labels != UNLABELLED
    if len(labels) > 2 * (some := 256) and len(np.unique(values[:some][labelled[:some]])) > len(
        set(labels[:some].tolist())
    ):
        return 0  # The usual case, found quickly.
    values, labels, by_label = values[labelled], labels[labelled], np.full(labels.max() + 2, np.nan)
    by_label[labels] = values
    decided = (by_label[labels] == values).all() and len(labels) > len(np.unique(labels))
    return len(np.unique(values)) if decided and np.ptp(values) else 0


def _doubt(table: Table, heading: str, holds: str, readings: str) -> InputError:
    remedy = f"Decide with --keep {heading!r} or --ignore {heading!r}."
    return InputError(
        f"{table.name}, column {heading!r} holds {holds}, which may be {readings}. "
        + (remedy if table.reading.has_options else "Remove the columns that the model lacks.")
    )
