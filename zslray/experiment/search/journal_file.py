"""Optuna's journal, kept in memory and saved to a store that can't append."""

import json
import logging
from collections.abc import Iterator
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from zslray.storage import Folder

log = logging.getLogger(__name__)

JOURNAL = "optuna.journal"
GROWTH = 1.25
"""The file is rewritten once the journal is so much longer, so all writes add up to a few times
its size. Until then, each save is a piece of its own, named by its first line's number."""


class JournalFile(BaseJournalBackend):
    def __init__(self, folder: Folder) -> None:
        self.folder, self.pieces = folder, folder / "journal"
        stored = folder.read(JOURNAL) if folder.has(JOURNAL) else b""
        self.lines = self._whole_part(stored)
        for name in self.pieces.names():
            if name == _piece(len(self.lines)):
                self.lines += self._whole_part(self.pieces.read(name))
        # What was read may be damaged, so the first save writes the whole.
        self._in_file = self._saved = 0

    def read_logs(self, log_number_from: int) -> Iterator[dict[str, Any]]:
        return map(json.loads, self.lines[log_number_from:])

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.lines += [json.dumps(entry, separators=(",", ":")).encode() + b"\n" for entry in logs]

    def save(self, whole: bool = False) -> None:
        if whole or len(self.lines) >= GROWTH * self._in_file:
            self.folder.write(JOURNAL, b"".join(self.lines))
            self.pieces.remove()
            self._in_file = len(self.lines)
        else:
            self.pieces.write(_piece(self._saved), b"".join(self.lines[self._saved :]))
        self._saved = len(self.lines)

    def _whole_part(self, stored: bytes) -> list[bytes]:
        """Up to the last whole save, so that damage leaves no trial half drawn."""
        lines, saved = stored.splitlines(keepends=True), 0
        for count, line in enumerate(lines, 1):
            try:
                entry = dict(json.loads(line if line.endswith(b"\n") else b""))
            except (TypeError, ValueError):
                break
            # A save ends with a line about the study itself, as do a dashboard's notes.
            if "study_id" in entry and "datetime_start" not in entry:
                saved = count
        if saved < len(lines):
            log.warning("%s/%s is damaged; going on from its whole part.", self.folder, JOURNAL)
        return lines[:saved]


def _piece(first_line: int) -> str:
    return f"{first_line:09}"
