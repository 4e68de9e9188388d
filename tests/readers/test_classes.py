import numpy as np
import pytest

from zslray import InputError
from zslray.data.dataset import Source
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading

DESCRIPTIONS = 'class,description\nzebra,"a striped, wild horse"\nox,big\nsteer,big\n'


def test_new_classes_are_matched_by_column_name(write):
    file = write("class,note,B,a\nzebra,striped,2,1\n")
    added = read_classes(file, attributes=("a", "b"), source=Source())
    names, vectors = added.names, added.vectors
    assert (names, vectors.tolist()) == (("zebra",), [[1, 2]])
    with pytest.raises(InputError, match=r"no column 'notes'\. Did you mean 'note'"):
        read_classes(file, attributes=("a", "notes"), source=Source())


def test_descriptions_are_embedded_alike_now_and_later(write, text_encoder):
    classes = read_classes(write(DESCRIPTIONS), Reading(encoder=text_encoder))
    np.testing.assert_allclose(np.linalg.norm(classes.vectors, axis=1), 1, rtol=1e-5)
    assert classes.vectors[1].tolist() == classes.vectors[2].tolist() != classes.vectors[0].tolist()
    later = write("name;Description\nbull;big\n")
    added = read_classes(later, attributes=classes.attributes, source=classes.source)
    names, vectors = added.names, added.vectors
    assert names == ("bull",)
    np.testing.assert_allclose(vectors[0], classes.vectors[1], atol=1e-5)


def test_an_empty_description_is_refused(write):
    with pytest.raises(InputError, match="row 3, column 'description': the cell is empty"):
        read_classes(write(DESCRIPTIONS.replace("ox,big", "ox,")))


@pytest.mark.slow
def test_the_default_encoder_knows_what_words_mean(write):
    text = "class,description\na,a striped wild horse\nb,a zebra\nc,a steel bridge\n"
    vectors = read_classes(write(text)).vectors
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


@pytest.mark.parametrize("path", ["AwA", "AwA/predicate-matrix-continuous.txt"])
def test_the_awa_text_tables(shared_data, path):
    classes = read_classes(shared_data / path)
    assert (classes.vectors.shape, classes.attributes[0]) == ((50, 85), "black")
    assert classes.vectors[classes.find("Grizzly_Bear", ""), 0] == 39.25
    assert classes.vectors.min() == 0
