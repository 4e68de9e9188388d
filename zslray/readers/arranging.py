"""What users' tables, arrays and image folders share: labels and classes become splits."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zslray.data.classes import ClassTable
from zslray.data.dataset import UNLABELLED, Floats, Indices
from zslray.data.names import text_of
from zslray.data.splits import contents_of, hold_out, rescaling
from zslray.errors import InputError
from zslray.readers.classes.lists import read_class_names
from zslray.readers.classes.reader import read_classes
from zslray.readers.files import RECORDS, WORKBOOKS, read_lines
from zslray.readers.reading import Reading, Unseen

NO_LABEL = ("", "-1", "NA")
"""As spreadsheets, scikit-learn and R write it, unless a class is named so."""
MIXED_SCALES = 50

log = logging.getLogger(__name__)


def classes_for(given: Any, labels: Collection[str], reading: Reading) -> ClassTable:
    """An import's classes, read with the help of all that the user calls them elsewhere."""
    cited = {*labels, *(name for name, _ in listed_unseen(reading.unseen))}
    return read_classes(given, reading, cited.difference(NO_LABEL))


def find_labels(
    classes: ClassTable,
    names: Sequence[str],
    place: Callable[[int], str],
    remedy: str = "An unlabelled sample's label is left empty.",
) -> Indices:
    """Class numbers. `place` says where the sample at a position is, for a message."""
    numbers = {name: UNLABELLED for name in NO_LABEL if not name or classes.get(name) is None}
    for sample, name in enumerate(names):
        if name not in numbers:
            numbers[name] = classes.find(name, place(sample), f" {remedy}")
    return np.array([numbers[name] for name in names], np.int64)


def arrange(
    classes: ClassTable,
    labels: Indices,
    unseen: Unseen,
    parts: Sequence[str] = (),
    whole: bool = False,
) -> dict[str, Any]:
    """A Dataset's fields, but for its features. Classes without a training sample are unseen.

    `parts` are the user's own split, if any. If `whole`, nothing is tested, so no class need be
    unseen.
    """
    everything, rows = np.arange(len(classes.names)), np.arange(len(labels))
    tested = _tested(labels, parts)
    if len(tested):
        log.info(f"{parts[tested[0]]!r} is for testing. A class with no other samples is unseen.")
    remedy = " The file needs a class on each line." * isinstance(unseen, str | Path)
    listed = [*classes.unseen, *(classes.find(*entry, remedy) for entry in listed_unseen(unseen))]
    seen = np.setdiff1d(np.intersect1d(everything, np.delete(labels, tested)), listed)
    if len(seen) < 2:
        raise InputError(
            f"Training needs labelled samples of two seen classes or more, and has {len(seen)}."
        )
    if len(seen) == len(everything) and not whole:
        raise InputError(
            f"Every class in {classes.file} has samples, so none is unseen. Add rows for the "
            "classes to recognise, or set some apart for testing with --unseen FILE."
        )
    is_seen = np.isin(labels, seen)
    train, test_seen = hold_out(rows[is_seen], labels, seed=0)
    if whole:
        train, test_seen = rows[is_seen], rows[:0]
    elif is_seen[tested].any():
        train, test_seen = np.setdiff1d(rows[is_seen], tested), tested[is_seen[tested]]

    source = classes.source
    if source.text_encoder is None and _has_mixed_units(classes.vectors):
        log.info(f"The attributes in {classes.file} differ in scale. Each now runs from 0 to 1.")
        source = rescaling(source, "attributes", classes.vectors.min(0), np.ptp(classes.vectors, 0))
    _warn(classes, seen)
    return {
        "class_names": classes.names,
        "class_vectors": source.prepare_attributes(classes.vectors).astype(np.float32),
        "attribute_names": classes.attributes,
        "unseen_classes": np.setdiff1d(everything, seen),
        "labels": labels,
        "splits": {
            "train": train,
            "test_seen": test_seen,
            "test_unseen": rows[~is_seen & (labels != UNLABELLED)],
            "unlabelled": rows[labels == UNLABELLED],
        },
        "source": source,
    }


def _tested(labels: Indices, parts: Sequence[str]) -> Indices:
    """Validation holds out classes, so `val` is trained on unless it stands for `test`."""
    rows = np.flatnonzero(labels[: len(parts)] != UNLABELLED)
    own = np.array(parts, str)[rows]
    return rows.compress(own == ("test" if "test" in own else "val"))


def keep_copies_together(
    fields: dict[str, Any], blocks: Iterable[Iterable[Any]], parts: Sequence[str] = ()
) -> None:
    """Draw the split anew, if it parts samples that are equal in all `blocks` of their content."""
    labels, splits = fields["labels"], fields["splits"]
    if not len(test := splits["test_seen"]):
        return
    contents = contents_of(blocks)
    if not (count := np.isin(contents[test], contents[splits["train"]]).sum()):
        return
    if test[0] in _tested(labels, parts):
        log.warning(
            f"In your split, {count:,} test samples are copies of training samples, so the scores "
            "will be too high. Remove the copies."
        )
    else:
        log.info("Some samples are copies of others. Those stay on one side of the split.")
        rows = np.union1d(splits["train"], test)
        splits["train"], splits["test_seen"] = hold_out(rows, labels, 0, contents)


def listed_unseen(unseen: Unseen) -> list[tuple[str, str]]:
    """Each name, and where it stands."""
    if not isinstance(unseen, str | Path):
        return [(text_of(name), "unseen") for name in (() if unseen is None else unseen)]
    if Path(unseen).suffix.lower() in (*RECORDS, *WORKBOOKS):
        return [(name, str(unseen)) for name in read_class_names(unseen).names]
    entries = [(name, f"{unseen}, row {number}") for number, name in read_lines(unseen)]
    if not entries:
        raise InputError(f"{unseen} is empty. It needs a class on each line.")
    return entries


def _has_mixed_units(vectors: Floats) -> bool:
    """Whether a few columns would drown the rest, as grams do beside yes-or-no attributes.

    Columns in one unit are left alone: there a small column is a rare attribute, and noisy.
    """
    vectors = vectors[:, vectors.any(0)]
    if not vectors.size:
        return False
    peaks, binary = np.abs(vectors).max(0), np.isin(vectors, (0, 1)).all(0)
    beside_binary = binary.mean() >= 0.1 and peaks.max() > 2
    return bool(
        beside_binary or peaks.max() > MIXED_SCALES * np.quantile(peaks, 0.25, method="lower")
    )


def _warn(classes: ClassTable, seen: Indices) -> None:
    names, present = classes.names, classes.vectors != 0
    first: dict[bytes, str] = {}
    owners = [
        first.setdefault((vector + 0.0).tobytes(), name)
        for name, vector in zip(names, classes.vectors, strict=True)
    ]
    twins = [f"{a!r} and {b!r}" for a, b in zip(owners, names, strict=True) if a != b]
    untaught = [
        f"{classes.attributes[column]!r} (of {names[present[:, column].argmax()]!r})"
        for column in np.flatnonzero(present.any(0) & ~present[seen].any(0))
    ]
    warnings = {
        "These classes have the same vector, so no method can tell them apart": twins,
        "Unseen classes rely on attributes that no seen class has, which can't be learnt": untaught,
        "These classes have no attribute at all": [
            repr(names[label]) for label in np.flatnonzero(~present.any(1))
        ],
    }
    for warning, cases in warnings.items():
        if cases:
            more = f" and {len(cases) - 5} more" if cases[5:] else ""
            log.warning(f"{warning}: {', '.join(cases[:5])}{more}.")
