import numpy as np

from zslray.data.samples import SampleTable

ABC = "ba7816bf8f01cfea414140de5dae2223"
"""How SHA-256 of "abc" starts. Stored answers go by it."""


def texts(*own, **fields):
    return SampleTable("", own, texts=own, **fields)


def test_a_digest_is_of_the_content_alone(write, tmp_path):
    files = [write("abc", "a.png"), b"abc", tmp_path / "gone.png"]
    assert SampleTable("", [*"xyz"], pictures=files).digests == [ABC, ABC, ""]
    assert texts("abc").digests == [ABC]
    assert SampleTable("", ["x"], numbers=np.array([[97, 98, 99]], np.uint8)).digests == [ABC]


def test_copies_pair_off_and_unreadable_files_match_nothing(tmp_path):
    assert texts("a", "x", "a", "e\u0301", "a").rows_in(texts("é", "a", "a")) == [1, None, 2, 0, 1]
    gone = SampleTable("", ["x"], pictures=[tmp_path / "gone.png"])
    assert gone.rows_in(gone) == [None]


def test_faults_and_columns_stay_with_their_rows():
    first = texts("a", "", faults={1: "empty"}, labels=[*"pq"], cells={"n": lambda: [*"12"]})
    taken = first.take([1, 0])
    assert (taken.kept, taken.labels, taken.cells["n"]()) == ([1], [*"qp"], [*"21"])
    both = SampleTable.joined("", [texts("z"), first])
    assert (both.texts, both.faults, both.labels) == (["z", "a", ""], {2: "empty"}, ())
