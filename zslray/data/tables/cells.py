"""A cell's text and its number."""

import math
import re
from typing import Any

import numpy as np

from zslray.data.dataset import Floats
from zslray.data.names import fold

TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
OTHER_MARK = {".": ",", ",": "."}

# 1,234 and 1.234 may be a thousand or one; any other number shows which its decimal mark is.
UNCLEAR = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
LAST_MARK = re.compile(r"[-+−]?[\d\s'’.,]*([.,])\d+(?:[eE][-+]?\d+)?\s*%?")


def text_of(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else " ".join(str(cell).split())


def decimal_mark(text: str) -> str | None:
    """The decimal mark that this number shows its table to have, if it shows one."""
    if UNCLEAR.fullmatch(text) or not (match := LAST_MARK.fullmatch(text)):
        return None
    return match[1] if text.count(match[1]) == 1 else OTHER_MARK[match[1]]


def number_of(cell: Any, mark: str) -> float | None:
    """A finite number, or None. Thousands may be grouped, where that leaves no doubt."""
    if isinstance(cell, int | float):
        return float(cell) if math.isfinite(cell) else None
    text = text_of(cell).replace("−", "-")
    if text.casefold() in TRUTHS:
        return TRUTHS[text.casefold()]
    digits = text.removesuffix("%").rstrip()
    separator = rf"[\s'’{OTHER_MARK[mark]}]"
    grouped = re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d+)?", digits)
    if grouped and not UNCLEAR.fullmatch(digits):
        digits = re.sub(separator, "", digits)
    if not re.fullmatch(rf"[-+]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?", digits):
        return None
    number = float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)
    return number if math.isfinite(number) else None


def is_number(cell: Any) -> bool:
    return any(number_of(cell, mark) is not None for mark in OTHER_MARK)


def ends_in_summary(title: str, numbers: Floats) -> bool:
    """Whether the last row, which has this title, is only the sum or the mean of the others."""
    return (
        fold(title).rstrip(":") in SUMMARIES
        and len(numbers) > 1
        and any(
            np.allclose(numbers[-1], summary, rtol=0.02, atol=0.01)
            for summary in (numbers[:-1].sum(0), numbers[:-1].mean(0))
        )
    )
