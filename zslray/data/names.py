"""Names as people write them: `Blue_Jay`, `blue jay` and `blue+jay` are one name."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any


def text_of(cell: Any) -> str:
    if isinstance(cell, float) and (cell.is_integer() or math.isnan(cell)):
        return "" if math.isnan(cell) else str(int(cell))
    return "" if cell is None else " ".join(str(cell).split()).removesuffix("\ufe0f")


def fold(name: str) -> str:
    """What is left of a name when its case and its word separators are ignored."""
    # NFKC, since macOS decomposes the accents in folder names.
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+|(?<=[^\W\d])\+(?=[^\W\d])", " ", plain).strip()


class NameIndex:
    """A list of names in which one can be looked up however it is spelt."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._positions: dict[object, set[int]] = defaultdict(set)
        for position, name in enumerate(names):
            for key in _keys(name):
                self._positions[key].add(position)

    def find(self, name: str) -> int | None:
        """The position of the closest match, or None where there is none or more than one."""
        for key in _keys(name):
            if len(positions := self._positions.get(key, ())) == 1:
                return next(iter(positions))
        return None


def count_among(names: Collection[str], wanted: Collection[str]) -> int:
    """How many of the wanted names are there, however they are spelt."""
    index = NameIndex(list(set(map(fold, names))))
    return sum(index.find(fold(name)) is not None for name in wanted)


def speller(classes: Iterable[str]) -> Callable[[str], str]:
    """Gives each name one spelling: that of its class, or else the first that it was given."""
    known, new = tuple(dict.fromkeys(classes)), dict[str, str]()
    index = NameIndex(known)
    return lambda name: (
        new.setdefault(fold(name), name) if (at := index.find(name)) is None else known[at]
    )


def repeat(rests: Sequence[str]) -> bool:
    """Whether only their numbers told these names apart, as in `Type 1` and `Type 2`."""
    return len(set(map(fold, rests))) < 0.9 * len(rests)


def are_units(rests: Sequence[str], first: int) -> bool:
    """Whether the numbers before these names, from `first` on, say how many: `1 star`, `2 days`."""
    names = list(map(fold, rests))
    units = [re.split(r"\W", name)[0] for name in names]
    alike = len({unit.removesuffix("s") for unit in units}) == 1 < len(units)
    plural = [bool(re.search(r"[^isu]s$", unit)) for unit in units]
    agree = first == 1 and len(units) > 1 and not plural[0] and all(plural[1:])
    return repeat(rests) or alike or agree or any(f"{name}s" in names[:3] for name in names[:2])


def _keys(name: str) -> Iterator[object]:
    yield "exact", name
    yield "folded", fold(name)
    # Spreadsheets and data frames turn the class 007 into 7 or 7.0.
    if number := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name):
        yield "number", number[1]
