"""The SampleTable: samples as a user gives them, whatever the file and the command."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import cycle
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

from zslray.data.dataset import Floats

ImageFile = str | Path | bytes
"""A path, or a file's content."""

NONE = "(none)"
"""The class of a rejected sample."""
SKIPPED = "(skipped)"
"""The class of a sample that is empty or can't be read."""
BY_ROW = ("names", "pictures", "texts", "labels", "parts", "places", "matches", "recorded")


@dataclass(frozen=True, eq=False)
class SampleTable:
    """A row for every sample given, even one that is empty. What no sample has is left empty.

    A sample is shown under its name, and recognised by its digest.
    """

    title: str
    names: Sequence[str]
    numbered: bool = False
    """Whether the names are the rows' numbers, for want of ids."""
    pictures: Sequence[ImageFile] = ()
    texts: Sequence[str] = ()
    numbers: Floats | None = None
    columns: Sequence[str] = ("text",)
    """Those that the texts come from."""
    labels: Sequence[str] = ()
    parts: Sequence[str] = ()
    """The user's own split: train, val or test."""
    places: Sequence[str] = ()
    """Where each label stands, to start a message with."""
    matches: Sequence[int | None] = ()
    """For examples: the row of each among the samples at hand, if it is one of those."""
    recorded: Sequence[str] = ()
    """The digests that a run recorded, which hold even if the files have gone since."""
    cells: Mapping[str, Callable[[], Sequence[str]]] = field(default_factory=dict)
    """By heading, what reads each of a table's columns that is no feature."""
    faults: dict[int, str] = field(default_factory=dict)
    """By row: the place and the cause. A damaged picture is found only by `encode`."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def kept(self) -> list[int]:
        """The rows without a fault."""
        return [row for row in range(len(self)) if row not in self.faults]

    @cached_property
    def digests(self) -> list[str]:
        """Each sample's identity: a hash of its content. It is "" for a file that can't be read.

        People's answers are stored under these, so they must never change.
        """
        if self.recorded:
            return list(self.recorded)
        if self.pictures:
            with ThreadPoolExecutor() as pool:
                return list(pool.map(content_digest, self.pictures))
        if self.texts:
            return [content_digest(text.encode(errors="replace")) for text in self.texts]
        rows = () if self.numbers is None else self.numbers
        return [content_digest(row.tobytes()) for row in rows]

    def rows_in(self, others: Self) -> list[int | None]:
        """For each sample, the row of one with the same content. Copies pair off in order."""
        rows = defaultdict(list)
        for row, digest in enumerate(others._composed().digests):
            rows[digest].append(row)
        turns = {digest: cycle(own) for digest, own in rows.items() if digest}
        return [next(turns[each]) if each in turns else None for each in self._composed().digests]

    def take(self, rows: Sequence[int]) -> Self:
        taken: dict[str, Any] = {
            key: [own[row] for row in rows] for key in BY_ROW if (own := getattr(self, key))
        }
        numbers = None if self.numbers is None else self.numbers[rows]
        cells = {name: partial(_picked, read, rows) for name, read in self.cells.items()}
        faults = {at: self.faults[row] for at, row in enumerate(rows) if row in self.faults}
        return replace(self, numbers=numbers, cells=cells, faults=faults, **taken)

    @classmethod
    def joined(cls, title: str, tables: Sequence[Self]) -> Self:
        """Tables of pictures or of texts, one below the other, without their other columns."""
        lists: dict[str, Any] = {key: [] for key in BY_ROW}
        faults: dict[int, str] = {}
        for table in tables:
            faults |= {len(lists["names"]) + row: fault for row, fault in table.faults.items()}
            for key in BY_ROW:
                lists[key] += getattr(table, key)
        whole = {key: own for key, own in lists.items() if len(own) == len(lists["names"])}
        return cls(title, columns=tables[0].columns, faults=faults, **whole)

    def _composed(self) -> Self:
        """With each accent in one form, since macOS writes them in another."""
        texts = [normalize("NFC", text) for text in self.texts]
        return self if texts == list(self.texts) else replace(self, texts=texts, recorded=())


def counted(count: int) -> list[str]:
    """Names for samples that have no ids."""
    return [str(row + 1) for row in range(count)]


def content_digest(file: ImageFile) -> str:
    with suppress(OSError):
        return sha256(file if isinstance(file, bytes) else Path(file).read_bytes()).hexdigest()[:32]
    return ""


def _picked(read: Callable[[], Sequence[str]], rows: Sequence[int]) -> list[str]:
    cells = read()
    return [cells[row] for row in rows]
