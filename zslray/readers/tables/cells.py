"""A cell's text and its number."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from zslray.data.dataset import Floats, not_finite
from zslray.data.names import fold, text_of
from zslray.errors import InputError

TICKS = {*"✓✔☑✅√•●■*vü"}  # ü is a tick in the font Wingdings.
CROSSES = {*"x×✗✘✕✖❌☒"}
DASHES = {*"-–—"}
YES = {"true", "yes", "t", "y", "+", "present", "wahr", "ja", "j", "vrai", "oui", "sí", "si"}
YES |= {"sim", "да", "是"}
NO = {"false", "no", "f", "n", *DASHES, "absent", "falsch", "nein", "faux", "non", "☐"}
NO |= {"não", "нет", "否"}
TRUTHS = dict.fromkeys(TICKS | CROSSES | YES, 1.0) | dict.fromkeys(NO, 0.0)
MISSING = {"?", "na", "n/a", "#n/a", "nan", "null", "inf", "-inf"}
NOTHING = MISSING | {""}
OTHER_MARK = {".": ",", ",": "."}

# 1,234 and 1.234 may be a thousand or one; any other number shows which its decimal mark is.
UNCLEAR = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
LAST_MARK = re.compile(r"[-+−]?[\d\s'’.,]*([.,])\d+(?:[eE][-+]?\d+)?\s*%?")
MEASURE = re.compile(r"\W*\d[\W\d]*([^\W\d]{1,2}\W*|\s\S+)?")
DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-./])\d\d?\3\d{2,4})([ T].*)?|\d\d?(:\d\d)+")
# What a spreadsheet would run as a formula. A plain signed number is harmless.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")


def unescaped(text: str) -> str:
    """Without the apostrophe that zslray's CSV puts before what looks like a formula."""
    return text[1:] if text[:1] == "'" and FORMULA.match(text[1:]) else text


def is_prose(texts: Collection[str]) -> bool:
    """Whether these are sentences, and not names or codes: four words on average."""
    return sum(len(text.split()) for text in texts) >= 4 * len(texts) > 0


def decimal_mark(text: str) -> str | None:
    """The decimal mark that this number shows its table to have, if it shows one."""
    if UNCLEAR.fullmatch(text) or not (match := LAST_MARK.fullmatch(text)):
        return None
    return match[1] if text.count(match[1]) == 1 else OTHER_MARK[match[1]]


def number_of(text: str, mark: str) -> float:
    """The number, or NaN. Thousands may be grouped, where that leaves no doubt."""
    digits = text.replace("−", "-").removesuffix("%").rstrip()
    separator = rf"[\s'’{OTHER_MARK[mark]}]"
    grouped = re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d+)?", digits)
    if grouped and not UNCLEAR.fullmatch(digits):
        digits = re.sub(separator, "", digits)
    if not re.fullmatch(rf"[-+]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?", digits):
        return math.nan
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def numbers_of(cells: list[Any], mark: str, cross: float) -> Floats:
    """A column's numbers, with NaN for a cell that is none. `cross` is what an x stands for."""
    with suppress(TypeError, ValueError):
        # The quick way. It must fail on 1_000 and on the other decimal mark, which NumPy reads.
        line = "\0".join(cells).replace("_", "?").replace(OTHER_MARK[mark], "?")
        return np.array(line.replace(",", ".").split("\0"), np.float64).reshape(len(cells))
    texts = [cell if isinstance(cell, int | float) else text_of(cell).casefold() for cell in cells]
    read = {text: number_of(text, mark) if isinstance(text, str) else text for text in set(texts)}
    numbers = {number for number in read.values() if not math.isnan(number)}
    for text in read.keys() & TRUTHS.keys():
        truth = cross if text in CROSSES else TRUTHS[text]
        # Among numbers, or beside another no, a dash or a letter marks what is missing.
        doubtful = numbers - {1 - truth} or (text in DASHES and read.keys() & NO - DASHES)
        if text in ("true", "false", "yes", "no") or not doubtful:
            read[text] = truth
    return np.array([read[text] for text in texts], float)


def is_number(text: str) -> bool:
    return any(not math.isnan(number_of(text, mark)) for mark in OTHER_MARK)


def fault_of(text: str, mark: str) -> str:
    """Why a cell is no finite number, and the remedy."""
    if not text:
        return "the cell is empty. Fill it in, with 0 if that is meant, or remove the row"
    if UNCLEAR.fullmatch(text):
        return f"{text!r} may be a decimal or thousands. Save it without thousands separators"
    if is_number(text) and math.isnan(number_of(text, mark)):
        return f"{text!r} has another decimal mark than the rest. Use one throughout"
    return f"{text[:40]!r} is not a finite number. Mend it or remove the row"


def sums_up(summary: Floats, rows: Floats) -> bool:
    """Whether this is the rows' sum or mean, but for rounding."""
    return any(np.allclose(summary, np.nansum(rows, 0) / n, 0.02, 0.01) for n in (1, len(rows)))


def word_of(text: str) -> str:
    """A value in words, however it is typed."""
    return fold(text).rstrip(".") or text


def finite_rows(name: str, values: Any, dimensions: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(values)
        array = array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be rows of numbers, all of one length: {error}") from None
    if array.ndim not in dimensions or not array.size:
        raise InputError(f"{name} must be rows of numbers, and has the shape {array.shape}.")
    if rows := not_finite(array):
        within = np.argwhere(~np.isfinite(array[rows[0]]))[0].tolist()
        raise InputError(f"{name}{[rows[0], *within]} is not a finite number.")
    return array
