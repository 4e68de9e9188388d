import pandas as pd
import pytest

from zslray import InputError
from zslray.data.classes.wording import read_wording

NAMES = ("cat", "sea lion", "émeu")
DESCRIBED = [["cat, small and furry", "a cat with whiskers"], ["sea lion, it barks, and swims"]]


@pytest.fixture
def read(tmp_path):
    def read(text, name="names.txt", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_wording(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("cat\nsea lion\némeu", "names.txt"),
        ("\ufeff# Animals\r\n\r\n cat \r\nsea  lion\r\némeu\r\n\r\n", "names"),
        ("Class name\ncat\nsea lion\némeu", "names.txt"),
        ("1 cat\n2 sea lion\n3 émeu", "names.txt"),
        ("0: cat\n1: sea lion\n2: émeu", "names.txt"),
        ("17\tcat\n21\tsea lion\n40\témeu", "names.txt"),
        ("- cat\n- sea lion\n- émeu", "names.md"),
        ('"cat",\n"sea lion",\n"émeu",', "names.txt"),
        ("cat\nsea lion\némeu", "names.csv"),
        ("species;\ncat;\nsea lion;\némeu;", "names.csv"),
        ("1,cat\n2,sea lion\n3,émeu", "names.csv"),
        ("id,name\n1,cat\n2,sea lion\n3,émeu", "names.csv"),
        (",class\n0,cat\n1,sea lion\n2,émeu", "names.csv"),
        ("class\tnotes\ncat\tseen on the first day\nsea lion\t\némeu\t", "names.txt"),
        ('["cat", "sea lion", "émeu"]', "names.json"),
        ('{"0": "cat", "1": "sea lion", "2": "émeu"}', "names.json"),
    ],
)
def test_a_list_of_names_as_people_save_it(read, text, name):
    wording = read(text, name)
    assert (wording.names, wording.attributes) == (NAMES, ())
    assert wording.texts() == [[name] for name in NAMES]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    assert read("\n".join(NAMES), encoding=encoding).names == NAMES


@pytest.mark.parametrize("header", [True, False])
def test_a_sheet_loses_no_class_to_its_header(tmp_path, header):
    pd.DataFrame({"class": NAMES}).to_excel(tmp_path / "n.xlsx", index=False, header=header)
    assert read_wording(tmp_path / "n.xlsx").names == NAMES


def test_names_in_python():
    for given in (NAMES, pd.Series(NAMES), pd.DataFrame({"animal": NAMES})):
        assert read_wording(given).names == NAMES


@pytest.mark.parametrize(
    "names",
    [("tench, Tinca tinca", "ox"), ("10 cents", "1 euro"), ("Gull: herring", "Gull: ivory")],
)
def test_names_that_look_like_more_stay_whole(read, names):
    assert read("\n".join(names)).names == names


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("cat: small and furry\nsea lion: it barks, and swims\nCat: a cat with whiskers", "c.txt"),
        (
            "class,description\ncat,small and furry\ncat,a cat with whiskers\n"
            'sea lion,"it barks, and swims"',
            "c.csv",
        ),
        (
            "class;description 1;description 2\ncat;small and furry;a cat with whiskers\n"
            "sea lion;it barks, and swims;",
            "c.csv",
        ),
        (
            '{"cat": ["small and furry", "a cat with whiskers"],"sea lion":"it barks, and swims"}',
            "c.json",
        ),
    ],
)
def test_descriptions_follow_their_names(read, text, name):
    assert read(text, name).texts() == DESCRIBED


def test_names_are_read_out_without_their_numbers():
    wording = read_wording({"001.Blue_Jay": [], "3.5 inch disk": [], "7": "a red door"})
    assert wording.texts() == [["Blue Jay"], ["3.5 inch disk"], ["a red door"]]


def test_attributes_stand_beside_descriptions(read):
    table = "class,description,legs,wings\ncat,small and furry,4,0\némeu,,2,1"
    wording = read(table, "c.csv")
    assert wording.texts() == [["cat, small and furry"], ["émeu"]]
    assert (wording.attributes, wording.values.tolist()) == (("legs", "wings"), [[4, 0], [2, 1]])
    assert read(table, "c.csv", attributes=["wings", "legs"]).values.tolist() == [[0, 4], [1, 2]]
    wider = wording.including(["Cat", "ox", "OX"])
    assert (wider.names[2:], wider.values[2].tolist()) == (("ox",), [3, 0.5])


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("\n", "c.txt", "is empty"),
        ("cat\ndog\nCat", "c.txt", "lists 'Cat' twice"),
        ("cat,small and very furry\ndog,it barks at night", "c.csv", "has no header"),
        ("cat\tsmall and very furry\ndog\tit barks at night", "c.txt", "has no header"),
        ("class,description\ncat,furry\n,it barks", "c.csv", "the cell is empty"),
        ('{"classes": {"cat": 1}}', "c.json", "needs a list of names"),
        ("[", "c.json", "can't be read"),
    ],
)
def test_what_is_unclear_is_refused(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)
