"""What there is to label: a folder of pictures or a table of texts, and perhaps some examples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from zslray.data.reading import Reading
from zslray.data.samples.examples import read_examples
from zslray.data.samples.images import is_image, list_images
from zslray.data.samples.tables import read_texts
from zslray.data.tables import TableLike
from zslray.errors import InputError


@dataclass(frozen=True)
class Unsorted:
    title: str
    names: list[str]
    """Of the samples to label."""
    labels: list[str]
    """Of the examples, which follow those samples in `files` or in `texts`."""
    files: Sequence[Path] = ()
    texts: Sequence[str] = ()
    columns: Sequence[str] = ()
    """Those that the texts come from."""

    @property
    def contents(self) -> Sequence[Path] | Sequence[str]:
        return self.files or self.texts


def read_unsorted(
    samples: TableLike, examples: TableLike | None, classes: Collection[str], reading: Reading
) -> Unsorted:
    if isinstance(samples, pd.DataFrame):
        return _texts("texts", samples, examples, classes, reading)
    if not isinstance(samples, str | Path):
        raise InputError("Give a folder of pictures, or a table of texts, to label.")
    path = Path(samples).expanduser()
    if path.is_dir() or is_image(path) or not path.suffix:
        return _pictures(path, examples, classes)
    return _texts(path.name, path, examples, classes, reading)


def _pictures(folder: Path, examples: TableLike | None, classes: Collection[str]) -> Unsorted:
    files, shown = list_images(folder), list[tuple[Path, str]]()
    if examples is not None:
        labels, images = read_examples(examples, classes)
        if not images:
            raise InputError(
                "The examples of pictures are a folder for each class, or a file with the columns "
                "path and label."
            )
        shown = [(image, label) for image, label in zip(images, labels, strict=True) if label]
        own = Path(str(examples)).expanduser().resolve()
        if own.is_dir() and own != folder.resolve():
            # Their folder may lie within the other.
            files = [file for file in files if not file.parent.resolve().is_relative_to(own)]
    if not files:
        raise InputError(f"There are no pictures to label in {folder}.")
    names, everything = list(map(str, files)), files + [image for image, _ in shown]
    for file in map(Path.absolute, everything):
        if (plain := str(file).encode(errors="replace").decode()) != str(file):
            raise InputError(f"{plain} has a name that isn't Unicode. Rename it.")
    return Unsorted(folder.resolve().name, names, [label for _, label in shown], files=everything)


def _texts(
    title: str,
    table: TableLike,
    examples: TableLike | None,
    classes: Collection[str],
    reading: Reading,
) -> Unsorted:
    names, texts, columns = read_texts(table, reading)
    shown: list[tuple[str, str]] = []
    if examples is not None:
        labels, images = read_examples(examples, classes, columns)
        if images:
            raise InputError(f"The examples of texts are a table of {columns[0]!r} and 'label'.")
        own = read_texts(examples, columns=columns)[1]
        shown = [(text, label) for text, label in zip(own, labels, strict=True) if label]
    texts += [text for text, _ in shown]
    return Unsorted(title, names, [label for _, label in shown], texts=texts, columns=columns)
