import json
import logging
from functools import partial

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zslray import InputError
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading

read_wording = partial(read_classes, worded=True)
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
        ('{"0": ["n01", "cat"], "1": ["n02", "sea lion"], "2": ["n03", "émeu"]}', "names.json"),
        ('{"zoo": ["cat", "sea lion", "émeu"]}', "names.json"),
        ('{"version": 2, "labels": ["cat", "sea lion", "émeu"]}', "names.json"),
        (
            json.dumps([{"group": "pet", "id": 2 * n, "name": c} for n, c in enumerate(NAMES)]),
            "n.json",
        ),
        (json.dumps({"images": [{}], "categories": [{"name": c} for c in NAMES]}), "coco.json"),
        ("val:\n  - a\nnc: 3 # so many\nnames: [cat, 'sea lion',\n  émeu]", "data.yaml"),
        ("path: x\nnames:\n  0: cat\n  1: sea lion\n  2: émeu", "data.yml"),
        ("- cat\n- sea lion\n- émeu", "names.yaml"),
        (json.dumps({"id2label": dict(enumerate(NAMES)), "label2id": {"cat": 0}}), "config.json"),
        (json.dumps({"class": NAMES, "id": [4, 5, 6]}), "columns.json"),
        ("group,name\npet,cat\nseal,sea lion\nbird,émeu", "names.csv"),
        ("n00000011 1 cat\nn00000007 2 sea lion\nn00000090 3 émeu", "map.txt"),
        ("cat 0\nsea lion 1\némeu 2", "names.labels"),
        (
            "code,latin,Common Name,class,extinct\nc1,Felis,cat,Mammalia,FALSE\n"
            "s1,Otaria,sea lion,Mammalia,\ne1,Dromaius,émeu,Aves,FALSE",
            "checklist.csv",
        ),
    ],
)
def test_a_list_of_names_as_people_save_it(read, text, name):
    wording = read(text, name)
    assert wording.names == NAMES
    assert wording.attributes == () or name == "checklist.csv"
    assert wording.texts() == [[name] for name in NAMES]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    assert read("\n".join(NAMES), encoding=encoding).names == NAMES


@pytest.mark.parametrize("header", [True, False])
def test_a_sheet_loses_no_class_to_its_header(tmp_path, header):
    pd.DataFrame({"class": NAMES}).to_excel(tmp_path / "n.xlsx", index=False, header=header)
    assert read_wording(tmp_path / "n.xlsx").names == NAMES


def test_names_in_python():
    for each in (NAMES, pd.Series(NAMES), pd.DataFrame({"animal": NAMES})):
        assert read_wording(each).names == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ("tench, Tinca tinca", "ox"),
        ("10 cents", "1 euro"),
        ("Gull: herring", "Gull: ivory"),
        ("Boeing 737", "Airbus 320", "Cessna 172"),
        ("1 star", "2 stars", "3 stars"),
        ("1 star", "2 stars"),
        ("0 none", "1 star", "2 stars"),
        ("1 day", "2 weeks", "3 months"),
        ("1 bedroom flat", "2 bedroom house"),
        ("Type 1", "Type 2", "Type 3"),
        ("Formula 1", "Playstation 2"),
        ("16:9 screen", "4:3 screen"),
        ("1,000 yen", "5,000 won"),
        ("Paris, 1900", "London, 1666"),
    ],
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
    assert (wording.attributes, wording.vectors.tolist()) == (("legs", "wings"), [[4, 0], [2, 1]])
    assert read(table, "c.csv", attributes=["wings", "legs"]).vectors.tolist() == [[0, 4], [1, 2]]
    wider = wording.including(["Cat", "ox", "OX"])
    assert (wider.names[2:], wider.vectors[2].tolist()) == (("ox",), [3, 0.5])


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("\n", "c.txt", "is empty"),
        ("cat\ndog\nCat", "c.txt", "lists 'Cat' twice"),
        ("cat,small and very furry\ndog,it barks at night", "c.csv", "has no header"),
        ("cat\tsmall and very furry\ndog\tit barks at night", "c.txt", "has no header"),
        ("class,description\ncat,furry\n,it barks", "c.csv", "the cell is empty"),
        ('[["cat", "furry"], ["dog", "loud"]]', "c.json", "a list of records"),
        (
            '{"it is small and furry": "cat", "it barks all night": "dog"}',
            "c.json",
            "Turn it round",
        ),
        ("item {\n  id: 1\n  name: 'cat'\n}", "c.pbtxt", "a name on each line"),
        ("[", "c.json", "can't be read"),
    ],
)
def test_what_is_unclear_is_refused(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_the_words_are_printed_where_they_differ(read, caplog):
    caplog.set_level(logging.INFO, "zslray")
    assert read("/c/cat 0\n/s/sea_lion/pup 1").texts() == [["cat"], ["sea lion pup"]]
    assert "'/s/sea_lion/pup' as 'sea lion pup'" in caplog.text
    assert read("1_star\n2_stars").texts() == [["1 star"], ["2 stars"]]


def test_the_class_column_settles_what_is_left(read, caplog):
    bins, lists = "cls,bin\ncat,pet\nox,farm\ndog,pet", '{"zoo": ["ox", "cat"], "sea": ["a", "b"]}'
    with pytest.raises(InputError, match="--class-column"):
        read(bins, "c.csv")
    assert read(bins, "c.csv", reading=Reading(key="bin")).names == ("pet", "farm")
    assert read(lists, "c.json").names == ("zoo", "sea")
    assert "--class-column 'zoo'" in caplog.text
    assert read(lists, "c.json", reading=Reading(key="zoo")).names == ("ox", "cat")
    assert read("Label\nLamp", reading=Reading(keep=["Label"])).names == ("Label", "Lamp")


WORDS = st.sampled_from(
    ["label", "name", "id", "Total", "747", "3.5", "12", "ox,", 'a "b"', "né", "NA"]
)
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(lambda words: " ".join(words).strip(","))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(PHRASES, min_size=2, max_size=6, unique=True), st.sampled_from(["txt", "csv", "json"])
)
def test_any_names_are_read_back_or_refused(tmp_path_factory, names, suffix):
    file = tmp_path_factory.getbasetemp() / f"names.{suffix}"
    written = {
        "txt": "\n\n".join(["class", *names]),
        "csv": pd.DataFrame({"class": names}).to_csv(index=False),
        "json": json.dumps(names),
    }
    file.write_text(written[suffix], "utf-8")
    assert read_wording(file).names == tuple(names)


def test_a_checklist_in_a_workbook_gives_its_common_names(tmp_path):
    columns = {"Latin": ["Felis", "Otaria", "Dromaius"], "Common name": NAMES, "Family": [*"aab"]}
    pd.DataFrame(columns).to_excel(tmp_path / "c.xlsx", index=False)
    assert read_wording(tmp_path / "c.xlsx").names == NAMES
