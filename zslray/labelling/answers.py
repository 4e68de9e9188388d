"""What people have said of samples, by the samples' content. Any run on them can use it."""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from pydantic import BaseModel

from zslray.data.names import fold
from zslray.data.samples import NONE
from zslray.experiment.record import read_part
from zslray.storage import Format, Workspace

ANSWERS = Format("set of answers", 1, {"classes": list})
LEAST_AUDITED = 10
"""With so many random answers, an audit has begun."""
REST = re.compile(
    r"\W*((an)?others?|misc\w*|no(ne|n|t|thing)?|neither|un(known|clear|sure|related|classified)"
    r"|n/?a|rest|general|normal|neutral|negative|background|empty|(some|any|every)thing else"
    r"|sonstige\w*|andere\w*|autres?|otr[oa]s?|outr[oa]s?|altr[oi]|其他|その他)\b"
)
"""How the folded name of a class starts that stands for whatever its list lacks, as NONE does."""


class Entry(BaseModel):
    """One step of a review, and one file, so that no writer overwrites another's."""

    answers: dict[str, str | None] = {}
    """Classes by the samples' digests. None takes an answer back."""
    audited: list[str] = []
    """Those of them that were asked about at random."""
    drawn: list[str] = []
    """Samples that were handed out for an audit, and may be answered later."""


class Answer(NamedTuple):
    name: str
    audited: bool
    late: bool = False
    """Whether the user chose the sample after the audit had begun."""


class Said(NamedTuple):
    answers: dict[str, Answer]
    drawn: set[str]


class AnswerLog:
    """The answers to one question, which is a list of classes.

    Another list's answers are never changed. Those that hold for this list too are borrowed, until
    this question has its own.
    """

    def __init__(self, workspace: Workspace, classes: Sequence[str]) -> None:
        self._root, self._classes = workspace.storage / "answers", list(classes)
        self._folded = set(map(fold, classes))
        self._key = hashlib.sha256(json.dumps(sorted(self._folded)).encode()).hexdigest()[:16]
        self._own = self._root / self._key
        self._lists: dict[str, set[str]] = {}
        # By the key of each list of classes, and then by id.
        self._entries: dict[str, dict[str, Entry]] = {}

    def add(self, entry: Entry) -> str:
        """Store it at once, and return its id. Ids sort by time, even if the clock is set back."""
        if not ANSWERS.exists(self._own):
            ANSWERS.write(self._own, {"classes": self._classes})
        self.refresh()
        latest = int(max(chain(*self._entries.values()), default="0")[:20])
        name = f"{max(time.time_ns(), latest + 1):020}-{uuid.uuid4().hex[:8]}.json"
        self._own.write_json(name, entry.model_dump(exclude_defaults=True))
        return name

    def remove(self, name: str) -> None:
        if name in self._entries.get(self._key, {}):
            self._own.delete(name)

    def latest(self, digests: Iterable[str]) -> str | None:
        """The last entry on this question that answers these samples, unless it answers others."""
        wanted, entries = set(digests), self._entries.get(self._key, {})
        found = [name for name, entry in entries.items() if wanted & entry.answers.keys()]
        return max(found) if found and entries[max(found)].answers.keys() <= wanted else None

    def refresh(self) -> bool:
        """Read what any process has written or undone since, and return whether there was any."""
        found: dict[str, dict[str, Entry]] = {}
        for key in ANSWERS.names(self._root):
            folder, known = self._root / key, self._entries.get(key, {})
            if key not in self._lists:
                self._lists[key] = set(map(fold, ANSWERS.read(folder)["classes"]))
            for name in (name for name in folder.names() if name[0].isdigit()):
                if entry := known.get(name) or read_part(folder, name, Entry, "It is lost."):
                    found.setdefault(key, {})[name] = entry
        changed, self._entries = found != self._entries, found
        return changed

    def said(self) -> Said:
        borrowed, entries = dict[str, Answer](), self._entries
        # Of several other lists, the one that was answered last prevails.
        for key in sorted(entries.keys() - {self._key}, key=lambda key: max(entries[key])):
            borrowed |= self._holding(_replayed(entries[key], {}).answers, self._lists[key])
        return _replayed(entries.get(self._key, {}), borrowed)

    def _holding(self, answers: dict[str, Answer], theirs: set[str]) -> dict[str, Answer]:
        """Those answers to another list of classes that hold for this one.

        A heron is a heron in any list, but "other" says only that none of that list's classes fits.
        """
        names = {name: fold(name) for name in {answer.name for answer in answers.values()}}
        nothing_new = self._folded <= theirs.union(names.values())
        known = {*self._folded, NONE, *(names.values() if theirs <= self._folded else ())}
        holds = {n for n, f in names.items() if f in known and (nothing_new or not REST.match(f))}
        return {digest: answer for digest, answer in answers.items() if answer.name in holds}


def _replayed(entries: dict[str, Entry], borrowed: dict[str, Answer]) -> Said:
    answers, drawn = dict(borrowed), set[str]()
    random = sum(answer.audited for answer in answers.values())
    for _, entry in sorted(entries.items()):
        drawn.update(entry.drawn)
        audited = set(entry.audited)
        for digest, name in entry.answers.items():
            # A sample that was drawn at random still is, when its answer is changed.
            first = Answer("", digest in audited, random >= LEAST_AUDITED and digest not in audited)
            before = answers.pop(digest, first)
            if name is not None:
                answers[digest] = before._replace(name=name)
        random += len(audited)
    return Said(answers, drawn)
