"""What each column is for, by its heading and by what it holds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslray.data.dataset import UNLABELLED, Floats, Indices
from zslray.data.names import fold
from zslray.errors import InputError
from zslray.readers.tables import headings
from zslray.readers.tables.cells import CROSSES, DASHES, MISSING, NOTHING, TICKS, sums_up
from zslray.readers.tables.table import INDEX, Column, Table

MOST_WORDS, MOST_FOLDS = 50, 20


class Role(NamedTuple):
    """What a column is for. One that the user chose has no reason."""

    name: str
    why: str = ""
    remedy: str = ""
    """The option that undoes it. {one} stands for "a feature" or "an attribute"."""


Found = dict[Column, Role]
USES, MAKES, DROPS = "--keep uses it", "--keep makes it {one}", "--ignore drops it"
SENTENCES = "it holds free text"
DECIDED = Role("data", "the label decides it, so it may give the label away", DROPS)


def assign_roles(
    table: Table,
    data: str,
    given: Mapping[Column | None, str],
    labels: Indices | None = None,
    optional: bool = False,
) -> dict[Column, str]:
    """Each column's role, unless that is `given`. Those used are "data", "words" or "text".

    `data` is what messages call the first: "attribute" or "feature". Where those are `optional`,
    a column that is in doubt or has gaps is a note.
    """
    found = {c: Role(given[c]) if c in given else role_of(c, data, labels) for c in table.columns}
    for column, (role, why, _) in found.items():
        if optional and role == "data" and not (column.is_kept or all(np.isfinite(column.numbers))):
            found[column] = Role("note", "it holds gaps", USES)
        elif optional and role == "doubt":
            found[column] = Role("note", f"it holds {why}", USES)
        elif role == "doubt":
            raise _doubt(column, why, f"{data}s, or notes")
    found |= _redundant(found, data, labels)
    found |= _beside_words(found, data)
    roles = {column: role.name for column, role in found.items()}
    for column, (role, why, remedy) in found.items():
        remedy = remedy.format(one="a feature" if data == "feature" else "an attribute")
        if role == "words":
            column.say(f"{data}s", "one for each word: " + ", ".join(column.words), remedy)
        elif role == "description" and {"data", "words"} & set(roles.values()):
            column.say("note", "beside attributes, descriptions aren't used")
        elif (role != "data" or why) and not (column.heading == INDEX and table.sheet.frame):
            column.say(data if role == "data" else role, why, remedy)
    return roles


def data_columns(roles: Mapping[Column, str]) -> tuple[str, ...]:
    """The names of the attributes or features, as `Table.numbers` takes them."""
    names = []
    for column, role in roles.items():
        if role == "data":
            names.append(column.heading)
        elif role == "words":
            names += [f"{column.heading}={word}" for word in column.words]
    return tuple(names)


def role_of(column: Column, data: str = "feature", labels: Indices | None = None) -> Role:
    """A column's role, judged alone."""
    if column.is_index:
        return Role("name" if column.is_worded else "number", "it is the index")
    if column.is_kept:
        worded = 2 * np.isnan(column.filled).sum() > len(column.filled)
        free = worded and 2 * len(column.words) > len(column.cells)
        if data == "feature" and (free or column.holds_text):
            return Role("text")
        return Role("words" if worded or column.has_maybes else "data")
    if column.holds_dates:
        return Role("note", "it holds dates")
    return (_of_words if column.is_worded else _of_numbers)(column, data == "feature", labels)


def _of_words(column: Column, of_samples: bool, labels: Indices | None) -> Role:
    """The first rule that fits decides."""
    texts = ["" if text in DASHES else fold(text) for text in column.texts]
    words, title, has_gaps = set(texts) - {""}, column.title, "" in texts
    describes = not of_samples and column.is_sentences and len(words) > 1 and not has_gaps
    is_sparse = 2 * sum(text not in NOTHING for text in texts) <= len(texts)
    # Not np.unique, which would pad every text to the longest.
    codes = pd.factorize(np.array(texts, object))[0]
    rules = (
        (not of_samples and headings.DESCRIPTION.fullmatch(title), Role("description")),
        (headings.NOTE.fullmatch(title), Role("note", "by its heading")),
        (headings.SPLIT.fullmatch(title), Role("note", "by its heading")),
        (headings.FOLD.fullmatch(title), Role("note", "it marks folds", USES)),
        (words & (TICKS | CROSSES) and has_gaps, Role("doubt", "ticks among words")),
        (is_sparse, Role("note", "it is mostly empty", USES)),
        (_follows(codes, labels), Role("note", "the label decides it", USES)),
        (of_samples and len(words) > 1 and column.holds_text, Role("text", SENTENCES)),
        (column.is_sentences, Role("description" if describes else "note", SENTENCES)),
        (len(words) == len(texts), Role("name", "each row has its own", USES)),
        (len(words) in (1, sum(map(bool, texts))), Role("note", "it groups no rows", USES)),
        (has_gaps or words & MISSING, Role("doubt", "words with gaps")),
        (len(words) > MOST_WORDS, Role("doubt", f"over {MOST_WORDS} different words")),
        (True, Role("words", "words", "--ignore drops them")),
    )
    return next(role for fits, role in rules if fits)


def _of_numbers(column: Column, of_samples: bool, labels: Indices | None) -> Role:
    """The first rule that fits decides."""
    values, title = column.values, headings.spaced(column.heading)
    # Whether each row has a whole number of its own.
    is_whole = values[0].is_integer() and (values == values.round()).all()
    is_serial = is_whole and len(np.unique(values)) == len(values)
    is_run = is_serial and np.ptp(values) + 1 == len(values) >= 5
    rises = is_serial and len(values) >= 5 and (np.diff(values) > 0).all()
    is_even = is_serial and len(values) >= 10 and (is_run or not np.ptp(np.diff(values)))
    is_named = is_serial and (headings.NUMBER.fullmatch(title) or column.numbers_rows)
    counts = is_named or is_even or (rises and not of_samples and _leads_names(column))
    follows = _follows(values, labels)
    is_label = follows and follows == len(np.setdiff1d(np.asarray(labels), [UNLABELLED]))
    is_remark = headings.NOTE.fullmatch(title) and not np.isfinite(values).all()
    rules = (
        (is_remark, Role("note", "by its heading")),
        (np.isnan(values).all() and _is_unused(column), Role("note", "it is empty, or mostly so")),
        (headings.DATED.fullmatch(title), Role("note", "it is headed like dates", MAKES)),
        (_marks_split(column, title), Role("note", "it marks a split, or folds", MAKES)),
        (counts, Role("number", "it numbers the rows", MAKES)),
        (is_run, Role("doubt", "each of a run of numbers once")),
        (rises, Role("data", "it rises from row to row", DROPS)),
        (_counts_within(values, labels), Role("number", "it numbers each label's rows", MAKES)),
        (is_label, Role("label", "it is the label again, as a number", MAKES)),
        (follows, DECIDED),
        (headings.NUMBER.fullmatch(title), Role("data", "it is headed like a number", DROPS)),
        (True, Role("data")),
    )
    return next(role for fits, role in rules if fits)


def _leads_names(column: Column) -> bool:
    first, second, *_ = *column.table.columns, column
    return column == first and second.is_worded


def _is_unused(column: Column) -> bool:
    return not column.is_ticked if column.blank.all() else bool(column.blank.mean() > 0.5)


def _marks_split(column: Column, title: str) -> bool:
    if headings.FOLD.fullmatch(title):
        return bool(np.isin(column.filled, range(-1, MOST_FOLDS + 1)).all())
    is_headed = headings.SPLIT.fullmatch(title) or headings.FLAG.fullmatch(title)
    return bool(is_headed) and column.is_binary


def _counts_within(values: Floats, labels: Indices | None) -> bool:
    if labels is None or values[0] not in (0, 1) or np.sum(values == values[0]) < 2:
        return False
    steps = np.diff(values) == 1
    within = steps[(np.diff(labels) == 0) & (labels[1:] != UNLABELLED)]
    return bool(len(within) and within.all() and steps.sum() >= 8)


def _follows(values: Floats, labels: Indices | None) -> int:
    """How many values a column takes, if it varies and each label has just one. Otherwise 0."""
    if labels is None:
        return 0
    labelled = labels != UNLABELLED
    if len(np.unique(values[:256][labelled[:256]])) > len(np.unique(labels[:256])):
        return 0  # The usual case, which the first rows show.
    values, labels, by_label = values[labelled], labels[labelled], np.full(labels.max() + 2, np.nan)
    by_label[labels] = values
    decided = (by_label[labels] == values).all() and len(labels) > len(np.unique(labels))
    return len(np.unique(values)) if decided and np.ptp(values) else 0


def _redundant(found: Found, data: str, labels: Indices | None) -> Found:
    """Columns that only repeat others: the label as one flag for each class, or a row's total."""
    plain = [column for column in found if found[column].name == "data"]
    free = [column for column in plain if not column.is_kept]
    if labels is not None and (flags := [column for column in free if found[column] is DECIDED]):
        known, values = labels != UNLABELLED, np.array([column.values for column in flags])
        one_hot = np.isin(values[:, known], (0, 1)).all() and (values.sum(0)[known] == 1).all()
        if one_hot and len(flags) == len(np.unique(labels[known])):
            # An unseen class's flag is up only where all of these are down.
            for column in free:
                up = (own := column.values) != 0
                if up.any() and (own[up] == 1).all() and not values[:, up].any():
                    flags.append(column)
            return dict.fromkeys(flags, Role("label", "it marks one label", MAKES))
    for total in (c for c in free if data == "attribute" and headings.SUMMARY.fullmatch(c.title)):
        others = np.nan_to_num([column.values for column in plain if column != total])
        if len(others) > 1 and sums_up(total.values, others):
            return {total: Role("note", "it sums up the others", MAKES)}
    return {}


def _beside_words(found: Found, data: str) -> Found:
    """The roles that change where descriptions or texts may be all the data."""
    roles, changed = {role.name for role in found.values()}, {}
    plain = [column for column in found if found[column].name == "data"]
    if "description" in roles and len(plain) == 1 and not plain[0].is_kept:
        values = (column := plain.pop()).values
        if (values != values.round()).any() or len(np.unique(values)) < len(values):
            raise _doubt(column, "numbers", "the only attribute, or a note on descriptions")
        changed[column] = Role("number", "it tells the classes apart", MAKES)
    for column, (role, why, _) in found.items():
        if plain and role == "text" and why:
            if headings.TEXT.fullmatch(column.title):
                raise _doubt(column, "text", "encoded beside the numbers, or a note")
            changed[column] = Role("note", why, "--keep encodes it")
        elif not plain and role == "label" and why and "text" not in roles:
            changed[column] = Role("data")  # Features without noise all follow from the label.
        elif not plain and role == "words" and why and roles & {"description", "text"}:
            changed[column] = Role("note", remedy=f"--keep makes it {data}s")
    return changed


def _doubt(column: Column, holds: str, readings: str) -> InputError:
    table, heading = column.table, column.heading
    remedy = f"Decide with --keep {heading!r} or --ignore {heading!r}."
    return InputError(
        f"{table.name}, column {heading!r} holds {holds}, which may be {readings}. "
        + (remedy if table.reading.has_options else "Remove the columns that the model lacks.")
    )
