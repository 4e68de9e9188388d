"""The ClassTable: classes as a user gives them, whatever the file and the command."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from zslray.data.dataset import Floats, Source
from zslray.data.limits import check_limit
from zslray.data.names import NameIndex, are_units, fold, text_of
from zslray.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class ClassTable:
    """`file` is what messages call it. What no class has is left empty."""

    file: str
    names: tuple[str, ...]
    attributes: tuple[str, ...]
    vectors: Floats
    """[classes, attributes], raw."""
    aliases: tuple[str, ...] = ()
    """What labels call the classes, if not by name: their numbers, say."""
    descriptions: tuple[tuple[str, ...], ...] = ()
    source: Source = field(default_factory=Source)
    unseen: tuple[int, ...] = ()
    """The classes that the table's own split sets apart for testing."""

    @classmethod
    def of(cls, file: str, pairs: Iterable[tuple[Any, Any]], repeats: bool = False) -> Self:
        """From each name with one description, or with none. A name may have several pairs."""
        classes: dict[str, tuple[str, list[str]]] = {}
        for name, description in ((text_of(name), text_of(text)) for name, text in pairs):
            if not fold(name):
                raise InputError(f"{file} has a class without a name. Name it, or remove it.")
            _, descriptions = classes.setdefault(fold(name), (name, []))
            if not (description or repeats) and "" in descriptions:
                raise InputError(f"{file} lists {name!r} twice. Keep one line for each class.")
            descriptions.append(description)
        if not classes:
            raise InputError(f"{file} is empty. It needs a class on each line.")
        check_limit(file, "classes", len(classes))
        names = tuple(name for name, _ in classes.values())
        described = tuple(tuple(filter(None, texts)) for _, texts in classes.values())
        return cls(file, names, (), np.zeros((len(names), 0)), descriptions=described)

    def find(self, name: str, where: str, remedy: str = "") -> int:
        """A class's number. `where` says where its name was met."""
        if (number := self.get(name)) is None:
            nearest = suggest(name, self.names)
            if name.isdigit() and not any(map(str.isdigit, self.names)):
                nearest = "If labels are numbers, give a list of number and name: --class-names F."
            raise InputError(f"{where}: {name!r} has no row in {self.file}. {nearest}{remedy}")
        return number

    def get(self, name: str) -> int | None:
        return next((at for index in self._indexes if (at := index.find(name)) is not None), None)

    def including(self, names: Iterable[str]) -> Self:
        """With those of these names that are new, and the others' mean attributes for them."""
        new = {fold(name): name for name in sorted(names) if self.get(name) is None}.values()
        vectors = np.vstack([self.vectors, np.tile(self.vectors.mean(0), (len(new), 1))])
        descriptions = self.descriptions + ((),) * len(new)
        return replace(self, names=(*self.names, *new), descriptions=descriptions, vectors=vectors)

    def texts(self) -> list[list[str]]:
        """What each class is said to be: its name, or each description after the name."""
        texts = []
        for name, own in zip(spoken(self.names), self.descriptions, strict=True):
            says = re.compile(rf"\b{re.escape(fold(name))}\b")
            named = [d if name.isdigit() or says.search(fold(d)) else f"{name}, {d}" for d in own]
            texts.append(named or [name])
        return texts

    @cached_property
    def _indexes(self) -> tuple[NameIndex, NameIndex]:
        return NameIndex(self.aliases), NameIndex(self.names)


def spoken(names: Sequence[str]) -> list[str]:
    """`001.Blue_Jay` is read out as `Blue Jay`, `/b/blue_jay` likewise, and `2_stars` whole."""
    prefix = r"\d+\.|0\d+_|n\d{8}[\W_]"
    rests = [re.sub(r"^\d+_", "", name) for name in names]
    if all(map(str.__ne__, rests, names)) and not are_units(rests, first=1):
        prefix += r"|\d+_"
    bare = (re.sub(rf"^({prefix})\s*(?=[^\W\d])", "", name) for name in names)
    bare = (name[3:].replace("/", " ") if re.match(r"/\w/", name) else name for name in bare)
    words = (re.sub(r"[\s_]+|(?<=[^\W\d])\+(?=[^\W\d])", " ", name).strip() for name in bare)
    return [said or name for said, name in zip(words, names, strict=True)]
