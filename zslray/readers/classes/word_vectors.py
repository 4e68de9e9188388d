"""The listed classes' vectors, from a vocabulary in GloVe's or word2vec's text format."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from zslray.data.classes import spoken
from zslray.data.dataset import Floats
from zslray.data.names import fold
from zslray.errors import InputError
from zslray.readers.files import read_lines
from zslray.readers.reading import Reading
from zslray.readers.tables.cells import finite_rows, is_number
from zslray.readers.tables.sheets import BINARY
from zslray.storage import user_path

WORD_AND_VECTOR = re.compile(r"\S+(\s-?\d+(\.\d+)?([eE][-+]?\d+)?){2,}")


def is_vocabulary(file: str | Path, classes: int) -> bool:
    """Whether each line holds a word and its vector, for more words than there are classes."""
    if not (path := user_path(file)).is_file() or path.suffix.lower() in BINARY:
        return False
    lines = [line for _, line in islice(read_lines(file), classes + 1)]
    entries = lines[bool(lines and re.fullmatch(r"\d+ \d+", lines[0])) :]
    words = {line.split()[0] for line in entries if WORD_AND_VECTOR.fullmatch(line)}
    return len(lines) > classes and len(words) == len(entries) and not all(map(is_number, words))


def word_vectors(file: str | Path, names: Sequence[str], reading: Reading) -> Floats:
    """A name that is no entry of its own gets the mean of its words' vectors."""
    phrases = [said.split() for said in spoken(names)]
    wanted = {fold(each) for words in phrases for each in (" ".join(words), *words)}
    entries: dict[str, list[str]] = {}
    for _, line in read_lines(file):
        word = line.split(maxsplit=1)[0]
        # GloVe has a few entries with a space, and word2vec's first line holds only its sizes.
        if fold(word) in wanted and WORD_AND_VECTOR.fullmatch(line):
            entries[word.replace("_", " ")] = line.split()[1:]
    # These files list the commonest spelling first.
    folded = {fold(word): entries[word] for word in reversed(entries)}
    vectors = []
    for name, words in zip(names, phrases, strict=True):
        parts = [" ".join(words)] if fold(" ".join(words)) in folded else words
        for word in (word for word in parts if fold(word) not in folded):
            raise InputError(f"{file} has no vector for {word!r}. Reword the class {name!r}.")
        if parts[1:]:
            reading.say(file, "word vectors", f"{name!r} is the mean of its words")
        rows = [entries.get(word) or folded[fold(word)] for word in parts]
        vectors.append(finite_rows(f"{file}: the vector of {name!r}", rows, (2,)).mean(0))
    return np.asarray(finite_rows(str(file), vectors, (2,)))
