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
from zslray.readers.reading import Reading
from zslray.readers.tables.cells import finite_rows
from zslray.readers.tables.textfiles import read_lines

WORD_AND_VECTOR = re.compile(r"(?!-?\d*\.\d)\S+( -?\d+(\.\d+)?([eE][-+]?\d+)?){2,}")


def is_vocabulary(file: str | Path, classes: int) -> bool:
    """Whether each line holds a word and its vector, for more words than there are classes."""
    if Path(file).suffix.lower() not in (".txt", ".vec"):
        return False
    lines = [line for _, line in islice(read_lines(file), classes + 1)]
    lines_of_words = lines[bool(lines and re.fullmatch(r"\d+ \d+", lines[0])) :]
    return (
        len(lines) > classes
        and all(map(WORD_AND_VECTOR.fullmatch, lines_of_words))
        and not all(line[0].isdigit() for line in lines_of_words)
    )


def word_vectors(file: str | Path, names: Sequence[str], reading: Reading) -> Floats:
    """A name that is no entry of its own gets the mean of its words' vectors."""
    phrases = [said.split() for said in spoken(names)]
    wanted = {fold(each) for words in phrases for each in (" ".join(words), *words)}
    entries: dict[str, list[str]] = {}
    for _, line in read_lines(file):
        word, _, numbers = line.partition(" ")
        if " " in numbers and fold(word) in wanted:
            entries[word.replace("_", " ")] = numbers.split()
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
