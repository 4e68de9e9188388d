"""Classes or samples as JSON holds them, or a Python dict: by name, or as a list of records."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from zslray.data.classes.matching import fold
from zslray.data.dataset import numbered

if TYPE_CHECKING:
    import pandas as pd


def parse_json(text: str, *, lines: bool = False) -> Any:
    if lines:
        return [parse_json(line) for line in text.split("\n") if line.strip()]
    return json.loads(text, object_pairs_hook=_once_each)


def frame_of(data: Any, headings: Collection[str] = ()) -> "pd.DataFrame":
    """A row for each entry, or for each sentence of one. A dict with `headings` is by column."""
    import pandas as pd

    if isinstance(data, Mapping) and {"columns", "data"} <= set(data) <= {
        "columns",
        "index",
        "data",
    }:
        return pd.DataFrame(**data)
    # Entries may be wrapped, as in {"version": 2, "classes": …}.
    while isinstance(data, Mapping):
        inner = [value for value in data.values() if isinstance(value, Mapping | list)]
        if len(inner) != 1 or not _is_nested(inner[0]):
            break
        (data,) = inner
    if isinstance(data, Mapping) and any(fold(str(key)) in headings for key in data):
        return pd.DataFrame(data).reset_index(drop=True)
    entries = data.items() if isinstance(data, Mapping) else ((None, entry) for entry in data)
    records = []
    for name, entry in entries:
        fields = _fields(entry, "description")
        records.append(fields if name is None else {_key_heading(fields): name, **fields})
    frame = pd.DataFrame(records, dtype=object)
    for heading in frame.columns:
        if any(isinstance(cell, list) for cell in frame[heading]):
            frame = frame.explode(heading, ignore_index=True)
    return frame


def _fields(entry: Any, heading: str) -> dict[str, Any]:
    if isinstance(entry, Mapping):
        return {key: cell for name in entry for key, cell in _fields(entry[name], name).items()}
    if not isinstance(entry, list | tuple):
        return {heading: entry}
    if all(isinstance(cell, str) for cell in entry):
        return {heading: list(entry)}
    return dict(zip(numbered("attribute", len(entry)), entry, strict=True))


def _key_heading(fields: Collection[str]) -> str:
    return "key" if "class" in map(fold, map(str, fields)) else "class"


def _is_nested(data: Any) -> bool:
    """Whether this holds entries, as the value of {"classes": …} does, and is not itself one."""
    inner = data.values() if isinstance(data, Mapping) else data if isinstance(data, list) else ()
    return any(isinstance(entry, Mapping | list) for entry in inner)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"{key!r} is listed {count} times")
    return dict(pairs)
