"""What each column is for, by its heading and by what it holds."""

import re
from collections.abc import Mapping

import numpy as np

from zslray.data.classes.matching import fold
from zslray.data.dataset import UNLABELLED, Floats, Indices
from zslray.data.tables.cells import CROSSES, DASHES, NO, TICKS, YES, text_of, word_of
from zslray.data.tables.table import INDEX, Table
from zslray.errors import InputError

_THING = r"(class|label|category|species|target|sample|row|item|serial)"
NUMBER = re.compile(
    rf"({_THING}\W?)?(#|№|n°|id|idx|index|no|nr|num|number|code|key|)\W*|.+[ .-](id|idx)|unnamed: 0"
)
DESCRIPTION = re.compile(
    r"(.+ )?(description|desc|text|caption|definition|sentence|prompt|gloss)s?( ?\d+)?"
)
TEXT = re.compile(
    rf"{DESCRIPTION.pattern}|(.+ )?(body|message|subject|title|content|review|document|abstract)"
)
NOTE = re.compile(
    r"(remark|note|comment|memo|source|reference|url|read ?me|legend|info|about|to ?do"
    r"|(be|an)merkung(en)?|hinweise?)s?( ?\(.*)?"
)
SPLIT = re.compile(r"(is )?(split|subset|set|fold|partition|(un)?seen|train|test)")
MEASURE = re.compile(r"\W*\d[\W\d]*([^\W\d]{1,2}\W*|\s\S+)?")
DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?([./])\d\d?\2\d{2,4})([ T].*)?|\d\d?(:\d\d)+")
SUMMARY = re.compile(
    r"(grand )?(totals?|sum|summe|(ins)?gesamt|(over)?all|average|avg|mean|mittelwert|moyenne):?"
)
MISSING = {"?", "na", "n/a", "#n/a", "nan", "null", "inf", "-inf"}
MOST_WORDS = 50
SENTENCES = "it holds free text"
DECIDED = "the label decides it, so it may give the label away; --ignore drops it"
Found = dict[str, tuple[str, str]]
"""Each column's role, and the reason for it."""


def assign_roles(
    table: Table, data: str, given: Mapping[str, str], labels: Indices | None = None
) -> dict[str, str]:
    """Each column's role. Those used are `data` ("attribute" or "feature"), "words" or "text"."""
    found = {
        heading: (given[heading], "") if heading in given else _role(table, heading, data, labels)
        for heading in table.columns
    }
    found |= _redundant(table, found, data, labels)
    found |= _beside_words(table, found, data)
    roles = {heading: role for heading, (role, _) in found.items()}
    for heading, (role, why) in found.items():
        if role == "words":
            words, undo = ", ".join(words_of(table, heading)), "; --ignore drops them" * bool(why)
            table.say(f"{data}s", f"one for each word: {words}{undo}", heading)
        elif role == "description" and {data, "words"} & set(roles.values()):
            table.say("note", "beside attributes, descriptions aren't used", heading)
        elif (role != data or why) and not (heading == INDEX and 0 in table.sheet.head):
            table.say(role, why, heading)
    return roles


def _role(table: Table, heading: str, data: str, labels: Indices | None) -> tuple[str, str]:
    """A column's role, judged alone, and the reason."""
    if heading == table.index:
        return "name" if is_worded(table, heading) else "number", "it is the index"
    if table.reading.asks("keep", heading):
        worded = 2 * np.isnan(table.filled(heading)).sum() > len(table.filled(heading))
        free = worded and 2 * len(words_of(table, heading)) > len(table.rows)
        if data == "feature" and (free or holds_text(table, heading)):
            return "text", ""
        return "words" if worded or _has_maybes(table, heading) else data, ""
    if table.is_text(heading) and _holds_dates(table, heading):
        return "note", "it holds dates"
    return (_by_text if is_worded(table, heading) else _by_numbers)(table, heading, data, labels)


def _beside_words(table: Table, found: Found, data: str) -> Found:
    """The roles that change where descriptions or texts may be all the data."""
    roles, changed = {role for role, _ in found.values()}, {}
    plain = [heading for heading in found if found[heading][0] == data]
    if "description" in roles and len(plain) == 1 and not table.reading.asks("keep", plain[0]):
        values = table.values(heading := plain.pop())
        if (values != values.round()).any() or len(np.unique(values)) < len(values):
            raise _doubt(table, heading, "numbers", "the only attribute, or a note on descriptions")
        changed[heading] = "number", "it tells the classes apart; --keep makes it an attribute"
    for heading, (role, why) in found.items():
        if plain and role == "text" and why:
            if TEXT.fullmatch(fold(heading)):
                raise _doubt(table, heading, "text", "encoded beside the numbers, or a note")
            changed[heading] = "note", f"{why}; --keep encodes it"
        elif not plain and role == "label" and why and "text" not in roles:
            changed[heading] = data, ""  # Features without noise are all like that.
        elif not plain and role == "words" and why and roles & {"description", "text"}:
            changed[heading] = "note", f"--keep makes it {data}s"
    return changed


def _redundant(table: Table, found: Found, data: str, labels: Indices | None) -> Found:
    """Columns that only repeat others: the label as one flag for each class, or a row's total."""
    plain = [name for name in found if found[name][0] == data]
    free = [name for name in plain if not table.reading.asks("keep", name)]
    if labels is not None and (flags := [name for name in free if found[name][1] == DECIDED]):
        known, values = labels != UNLABELLED, np.array(list(map(table.values, flags)))
        one_hot = np.isin(values[:, known], (0, 1)).all() and (values.sum(0)[known] == 1).all()
        if one_hot and len(flags) == len(np.unique(labels[known])):
            # An unseen class's flag is up only where all of these are down.
            for name in free:
                up = (own := table.values(name)) != 0
                if up.any() and (own[up] == 1).all() and not values[:, up].any():
                    flags.append(name)
            return dict.fromkeys(flags, ("label", "it marks one label; --keep makes it a feature"))
    for name in (name for name in free if data == "attribute" and SUMMARY.fullmatch(fold(name))):
        others = np.nan_to_num([table.values(each) for each in plain if each != name])
        if len(others) > 1 and sums_up(table.values(name), others):
            return {name: ("note", "it sums up the others; --keep makes it an attribute")}
    return {}


def sums_up(summary: Floats, rows: Floats) -> bool:
    """Whether this is the rows' sum or mean, but for rounding."""
    return any(np.allclose(summary, np.nansum(rows, 0) / n, 0.02, 0.01) for n in (1, len(rows)))


def data_columns(table: Table, roles: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the attributes or features, as `Table.numbers` takes them."""
    names = []
    for heading, role in roles.items():
        if role in ("attribute", "feature"):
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
    texts = table.texts(heading)
    long = np.mean([len(text.split()) for text in texts]) >= 4
    return bool(DESCRIPTION.fullmatch(fold(heading)) and is_worded(table, heading)) or bool(long)


def numbers_rows(values: Floats) -> bool:
    """Whether these count up: from 0 or 1, or for long enough to leave no doubt."""
    enough = len(values) > (2 if values[0] in (0, 1) else 3) and float(values[0]).is_integer()
    return enough and values[1] - values[0] == 1 and bool((np.diff(values) == 1).all())


def holds_text(table: Table, heading: str) -> bool:
    worded = is_worded(table, heading)
    return worded and bool(TEXT.fullmatch(fold(heading)) or is_sentences(table, heading))


def _holds_dates(table: Table, heading: str) -> bool:
    texts = (text for text in map(text_of, table.cells(heading)) if text)
    return bool(DATE.fullmatch(next(texts, ""))) and all(map(DATE.fullmatch, texts))


def _has_maybes(table: Table, heading: str) -> bool:
    texts = set(map(str.casefold, table.texts(heading)))
    return bool(texts & YES and texts & NO) and bool(np.isnan(table.filled(heading)).any())


def _by_text(table: Table, heading: str, data: str, labels: Indices | None) -> tuple[str, str]:
    texts = [fold(text) * (text not in DASHES) for text in table.texts(heading)]
    filled, undo = list(filter(None, texts)), "; --keep uses it"
    words = set(filled)
    if data == "attribute" and DESCRIPTION.fullmatch(fold(heading)):
        return "description", ""
    if NOTE.fullmatch(fold(heading)) or SPLIT.fullmatch(fold(heading)):
        return "note", "by its heading"
    if words & (TICKS | CROSSES) and len(filled) < len(texts):
        raise _doubt(table, heading, "ticks among words", f"{data}s, or notes")
    if 2 * sum(text not in MISSING for text in filled) <= len(texts):
        return "note", "it is mostly empty" + undo
    if labels is not None and _follows(np.unique(texts, return_inverse=True)[1] + 0.0, labels):
        return "note", "the label decides it" + undo
    if data == "feature" and len(words) > 1 and holds_text(table, heading):
        return "text", SENTENCES
    if is_sentences(table, heading):
        described = data == "attribute" and len(words) > 1 and len(filled) == len(texts)
        return "description" if described else "note", SENTENCES
    if len(words) in (1, len(filled)):
        name = len(words) == len(texts)
        return (
            ("name", "each row has its own" + undo)
            if name
            else ("note", "it groups no rows" + undo)
        )
    if len(filled) < len(texts) or len(words) > MOST_WORDS or words & MISSING:
        raise _doubt(table, heading, f"{len(words)} different words", f"{data}s, or notes")
    return "words", "words"


def _by_numbers(table: Table, heading: str, data: str, labels: Indices | None) -> tuple[str, str]:
    values, undo = table.values(heading), f"; --keep makes it a{'n' * (data[0] == 'a')} {data}"
    title = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))
    if not np.isfinite(values).all():
        if NOTE.fullmatch(title):
            return "note", "by its heading"
        if table.blank(heading).all() and not table.is_ticked(heading):
            return "note", "it is empty"
        if np.isnan(values).all() and 0.5 < table.blank(heading).mean() < 1:
            return "note", "it is mostly empty, and holds no number"
    if SPLIT.fullmatch(title) and np.isin(values, (0, 1)).all():
        return "note", "it marks a split" + undo
    if (values == values.round()).all() and len(np.unique(values)) == len(values):
        shuffled = np.ptp(values) == len(values) - 1
        rising = len(values) >= 5 and (np.diff(values) > 0).all()
        even = len(values) >= 10 and (shuffled or not np.ptp(np.diff(values)))
        # What stands before the classes' names, and rises, numbers them.
        first, second, *_ = *table.columns, heading
        leads = rising and data == "attribute" and heading == first and is_worded(table, second)
        if NUMBER.fullmatch(title) or numbers_rows(values) or even or leads:
            return "number", "it numbers the rows" + undo
        if shuffled and len(values) >= 5:
            raise _doubt(
                table, heading, "each of a run of numbers once", "a rank, or the rows' numbers"
            )
        if rising:
            return data, "it rises from row to row; --ignore drops it"
    if labels is not None and _counts_within(values, labels):
        return "number", "it numbers each label's rows" + undo
    if labels is not None and (count := _follows(values, labels)):
        if count == len(np.unique(labels[labels != UNLABELLED])):
            return "label", "it is the label again, as a number" + undo
        return data, DECIDED
    return data, "it is headed like a number; --ignore drops it" * bool(NUMBER.fullmatch(title))


def _counts_within(values: Floats, labels: Indices) -> bool:
    if values[0] not in (0, 1) or np.count_nonzero(values == values[0]) < 2:
        return False
    steps = np.diff(values)[(np.diff(labels) == 0) & (labels[1:] != UNLABELLED)]
    return bool(len(steps) and (steps == 1).all() and np.sum(np.diff(values) == 1) >= 8)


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
    return InputError(
        f"{table.name}, column {heading!r} holds {holds}, which may be {readings}. "
        f"Decide with --keep {heading!r} or --ignore {heading!r}."
    )
