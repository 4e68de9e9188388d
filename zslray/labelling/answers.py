"""What people have said of samples, by the samples' content. Any run on them can use it."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from zslray.data.names import fold
from zslray.experiment.record import read_part
from zslray.storage import Format, Workspace

ANSWERS = Format("set of answers", 1, {"classes": list})
ALIKE = 0.5


class Entry(BaseModel):
    """One step of a review, and one file, so that no writer overwrites another's."""

    answers: dict[str, str | None] = {}
    """Classes by the samples' digests. None takes an answer back."""
    audited: list[str] = []
    """Those of them that were asked about at random."""
    drawn: list[str] = []
    """Samples that were handed out for an audit, and may be answered later."""


Entries = dict[str, tuple[str, Entry]]
"""By id, each with the key of its list of classes."""


class Answer(NamedTuple):
    name: str
    audited: bool


class Said(NamedTuple):
    answers: dict[str, Answer]
    drawn: set[str]


class AnswerLog:
    """The answers to one question, which is a list of classes.

    Lists that share half of the shorter one ask the same question. From any other list, only
    final answers that name one of these classes hold, until this question has its own.
    """

    def __init__(self, workspace: Workspace, classes: Sequence[str]) -> None:
        self._root, self._classes = workspace.storage / "answers", list(classes)
        self._folded = set(map(fold, classes))
        key = hashlib.sha256(json.dumps(sorted(self._folded)).encode()).hexdigest()[:16]
        self._own = self._root / key
        self._overlaps: dict[str, float] = {}
        self._entries: Entries = {}

    def add(self, entry: Entry) -> str:
        """Store it at once, and return its id. Ids sort by time, even if the clock is set back."""
        if not ANSWERS.exists(self._own):
            ANSWERS.write(self._own, {"classes": self._classes})
        self.refresh()
        latest = int(max(self._entries, default="0")[:20])
        name = f"{max(time.time_ns(), latest + 1):020}-{uuid.uuid4().hex[:8]}.json"
        self._own.write_json(name, entry.model_dump(exclude_defaults=True))
        return name

    def remove(self, name: str) -> None:
        if name in (own := self._alike()):
            (self._root / own[name][0]).delete(name)

    def latest(self, digests: Iterable[str]) -> str | None:
        """The last entry on this question that answers these samples, unless it answers others."""
        wanted, entries = set(digests), self._alike()
        found = [name for name, (_, entry) in entries.items() if wanted & entry.answers.keys()]
        return max(found) if found and entries[max(found)][1].answers.keys() <= wanted else None

    def refresh(self) -> bool:
        """Read what any process has written or undone since, and return whether there was any."""
        found: Entries = {}
        for key in self._root.names():
            folder = self._root / key
            if key not in self._overlaps and ANSWERS.exists(folder):
                theirs = set(map(fold, ANSWERS.read(folder)["classes"]))
                shorter = min(len(theirs), len(self._folded))
                self._overlaps[key] = len(theirs & self._folded) / shorter
            for name in folder.names() if self._overlaps.get(key) else ():
                if name in self._entries:
                    found[name] = self._entries[name]
                elif name[0].isdigit() and (entry := read_part(folder, name, Entry, "It is lost.")):
                    found[name] = key, entry
        changed, self._entries = found.keys() != self._entries.keys(), found
        return changed

    def said(self) -> Said:
        carried = dict[str, Answer]()
        for other in sorted(key for key, overlap in self._overlaps.items() if 0 < overlap < ALIKE):
            theirs = _replayed({name: at for name, at in self._entries.items() if at[0] == other})
            names = {digest: answer.name for digest, answer in theirs.answers.items()}
            carried |= {d: Answer(n, False) for d, n in names.items() if fold(n) in self._folded}
        own, drawn = _replayed(alike := self._alike())
        asked = {digest for _, entry in alike.values() for digest in entry.answers}
        return Said({d: answer for d, answer in carried.items() if d not in asked} | own, drawn)

    def _alike(self) -> Entries:
        return {name: at for name, at in self._entries.items() if self._overlaps[at[0]] >= ALIKE}


def _replayed(entries: Entries) -> Said:
    answers, drawn = dict[str, Answer](), set[str]()
    for _, (_, entry) in sorted(entries.items()):
        drawn.update(entry.drawn)
        audited = set(entry.audited)
        for digest, name in entry.answers.items():
            # A sample that was drawn at random still is, when its answer is changed.
            before = answers.pop(digest, None)
            if name is not None:
                answers[digest] = Answer(name, before.audited if before else digest in audited)
    return Said(answers, drawn)
