"""Classes or samples as JSON, YAML or a Python dict holds them, in one of a few known shapes."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslray.data.dataset import numbered
from zslray.data.names import fold
from zslray.errors import InputError
from zslray.readers.files import read_text, reading
from zslray.readers.tables.cells import is_prose
from zslray.readers.tables.headings import DESCRIPTION
from zslray.storage.documents import read_yaml


def read_document(file: str | Path) -> Any:
    with reading(file) as path:
        if path.suffix.lower() in (".yaml", ".yml"):
            return read_yaml(path)
        if path.suffix.lower() == ".json":
            return json.loads(read_text(path), object_pairs_hook=_once_each)
        records = []
        for number, line in enumerate(read_text(path).rstrip().split("\n"), 1):
            try:
                # An empty line is an empty record, so that the later ones keep their numbers.
                records.append(json.loads(line.strip() or "null", object_pairs_hook=_once_each))
            except json.JSONDecodeError as error:
                raise InputError(f"{path}, line {number} is no record: {error.msg}.") from None
        return records


def unwrapped(data: Any) -> Any:
    """The entries of {"version": 2, "classes": […]}."""
    while isinstance(data, Mapping):
        inner = [value for value in data.values() if isinstance(value, Mapping | list)]
        if len(inner) != 1:
            break
        entries = inner[0].values() if isinstance(inner[0], Mapping) else inner[0]
        if not any(isinstance(entry, Mapping | list) for entry in entries):
            break
        (data,) = inner
    return data


def frame_of(
    where: object, data: Any, rows_are: str, headings: Collection[str] = ()
) -> pd.DataFrame:
    """A row for each entry: a record, a text, or a list of numbers or of a class's sentences.

    Entries are listed or named. A dict with one of the `headings` is by column instead.
    """
    if isinstance(data, Mapping) and set(data) - {"index"} == {"columns", "data"}:
        return pd.DataFrame(**data)
    key, lone = ("class", "description") if rows_are == "classes" else ("id", "text")
    if isinstance(data := unwrapped(data), Mapping) and set(headings) & {
        fold(str(k)) for k in data
    }:
        return pd.DataFrame(data, dtype=object).reset_index(drop=True)
    entries = list(data.values()) if isinstance(data, Mapping) else data
    listed = entries if isinstance(entries, list) else []
    records = [_fields(entry, lone) for entry in listed]
    are_records = {isinstance(entry, Mapping) for entry in listed if entry is not None}
    # Only a class with a name may have a list of texts.
    may_list = rows_are == "classes" and isinstance(data, Mapping)
    has_lists = any(isinstance(e, list) and lone in r for e, r in zip(listed, records, strict=True))
    if len(are_records) != 1 or (has_lists and not may_list):
        raise InputError(
            f"{where} has a shape that zslray doesn't read. Give a list of records, such as "
            f'[{{"{key}": "…", "{lone}": "…"}}, …].'
        )
    frame = pd.DataFrame(records, dtype=object)
    if isinstance(data, Mapping):
        frame.insert(0, "key" if key in map(fold, map(str, frame)) else key, list(data))
    for heading in list(frame) if rows_are == "classes" else ():
        frame = _spread(frame, heading)
    return frame


def _fields(entry: Any, heading: str) -> dict[str, Any]:
    if isinstance(entry, Mapping):
        return {key: cell for name in entry for key, cell in _fields(entry[name], name).items()}
    if (
        isinstance(entry, list | tuple)
        and entry
        and all(isinstance(c, Real | np.bool_ | None) for c in entry)
    ):
        return dict(zip(numbered("attribute", len(entry)), entry, strict=True))
    return {} if entry is None else {heading: entry}


def _spread(frame: pd.DataFrame, heading: Any) -> pd.DataFrame:
    """A column of lists of descriptions becomes a column for each place in them."""
    if not any(isinstance(cell, list | tuple) for cell in frame[heading]):
        return frame
    lists = [cell if isinstance(cell, list | tuple) else [cell] for cell in frame[heading]]
    texts = [text for cell in lists for text in cell if isinstance(text, str)]
    if not (DESCRIPTION.fullmatch(fold(str(heading))) or is_prose(texts)):
        return frame
    spread = pd.DataFrame(lists, dtype=object).add_prefix(f"{heading} text ")
    return frame.drop(columns=heading).join(spread)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"{key!r} is listed {count} times")
    return dict(pairs)
