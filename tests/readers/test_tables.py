import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zslray import InputError
from zslray.data.limits import LIMITS
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading
from zslray.readers.tables import open_table
from zslray.readers.tables.cells import decimal_mark, number_of

CLEAN = "class,size,wings\nNA,0.5,1\n007,1250.25,0\nblue jay,-3,1\n"
FRAME = pd.DataFrame(
    {"class": ["NA", "007", "blue jay"], "size": [0.5, 1250.25, -3], "wings": [True, False, True]}
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(table):
    classes = read_classes(table)
    assert (classes.names, classes.attributes) == (("NA", "007", "blue jay"), ("size", "wings"))
    assert classes.vectors.tolist() == [[0.5, 1], [1250.25, 0], [-3, 1]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1250", "1.250"),
        "Birds, by size, in grams\n" + SEMICOLONS.replace("class", "bird"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("0.5", '"0,5"').replace("1250.25", '"1250,25"'),
        CLEAN.replace("1250.25", '"1,250.25"').replace("0.5", "50%").replace("-3", "−3"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My birds,,\n,,\n" + CLEAN.replace("class", "bird"),
        "Made by,Ana,today\n" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n\n , ,\n"),
        CLEAN.replace(",", " ,\xa0").replace("\n", " \n "),
        "," + CLEAN.replace("\n", ",,\n,"),
        CLEAN.replace("class", ""),
        CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",FALSE\n"),
        CLEAN.replace("blue jay", "blue\xa0 jay"),
        CLEAN.replace("blue jay", ' "blue jay" '),
        CLEAN + "Total,1247.75,2\n",
        FRAME.to_csv(),
        FRAME.rename(columns={"class": "bird"}).to_csv(),
        FRAME[["size", "wings", "class"]].to_csv(index=False),
    ],
)
def test_a_csv_as_people_save_it(write, text):
    assert_clean(write(text))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("class"),
        FRAME.set_index("class").rename_axis(None),
        FRAME.rename(columns={"class": "bird"}).set_axis([7, 3, 5]),
    ],
)
def test_a_frame_and_the_files_that_it_saves(frame, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    for table in (frame, tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        assert_clean(table)


def test_a_workbook_needs_its_table_on_one_sheet(tmp_path):
    book, file = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Read me"])
    for title in ("Birds", "More"):
        sheet = book.create_sheet(title)
        for line in SEMICOLONS.splitlines():
            sheet.append(line.split(";"))
        book.save(file)
        if title == "Birds":
            assert_clean(file)
    with pytest.raises(InputError, match="'Birds', 'More'"):
        read_classes(file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN.replace("1250.25", ""), "row 5, column 'size': the cell is empty"),
        (CLEAN.replace("-3,1", "-3"), "row 4, column 'wings': the cell is empty"),
        (CLEAN.replace("007", " "), "row 3, column 'class': the cell is empty"),
        (CLEAN + "Blue_Jay,1,1", "row 5, column 'class': 'Blue_Jay' is a duplicate"),
        (CLEAN.replace("0.5", "nan"), "row 2, column 'size': 'nan' is not a finite number"),
        (CLEAN.replace("0.5", "1e999"), "not a finite number"),
        (CLEAN.replace("0.5", "1_0"), "not a finite number"),
        (CLEAN.replace("0.5", "0,5"), "row 2, column 4: '1' is under no heading"),
        (SEMICOLONS.replace("-3", "3.5"), "row 4, column 'size': '3.5' has another decimal mark"),
        (SEMICOLONS.replace("-3", "3.500"), "'3.500' may be a decimal or thousands"),
        ('class,size\na,"1,250"\nb,3\n', "row 2, column 'size': '1,250' may be"),
        ("class;size\na;1.250\nb;3\n", "'1.250' may be"),
        (CLEAN.replace("wings", "size"), "2 columns named 'size'"),
        (CLEAN.partition("\n")[2], "row 1: here are values"),
        ("class,size,wings\n", "no rows"),
        ('class,description\na,"big\nb,small\n', "row 2: check its quotes"),
        ("class,description\na,big, red\nb,small, red\n", "row 2, column 3: 'red' is under no"),
        ("class\na\n", "has one column"),
        ("\n\n", "is empty"),
        (CLEAN.encode("utf-16-le"), "isn't text"),
        (CLEAN.encode() + b"\x81", "isn't UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_place(write, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_classes(write(text))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.xls"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(InputError, match=name):
        read_classes(write(CLEAN, name))


@pytest.mark.parametrize("limit", ["classes", "attributes", "columns", "cells", "bytes of text"])
def test_a_limit_is_met_before_any_number_is_read(write, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 1)
    with pytest.raises(InputError, match=f"more than 1 {limit}"):
        read_classes(write(CLEAN.replace("0.5", "oops") + "more,1,1\n" * 99))


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e9, 1e9), st.sampled_from([".2f", ",.1f", ",.4f", "e"]), st.booleans())
def test_a_number_reads_back_in_either_convention(number, form, commas):
    text = format(number, form)
    expected = float(text.replace(",", ""))
    if commas:
        text = text.translate(str.maketrans(".,", ",."))
    assert decimal_mark(text) == ("," if commas else ".")
    np.testing.assert_equal(number_of(text, decimal_mark(text)), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "Title\n\n" + text.replace(",", ";").replace(".", ",") + "\n;;;\n",
        lambda text: text.replace("\n", "\r\n").replace(",", ", ").encode("utf-16"),
        lambda text: text.replace("\n070,", '\n"0,\n70",'),
        lambda text: text.replace("\n070,", '\n"070,').replace("\n072,", '\n"072",'),
        lambda text: text.replace(",75\n", ",n/a\n"),
        lambda text: text.replace(",75\n", ",75%\n\n"),
        lambda text: text.replace(",75\n", "\n"),
    ],
)
def test_a_large_file_is_read_as_a_small_one(write, monkeypatch, change):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    frame.insert(0, "class", [f"{n:03}" for n in range(80)])
    file = write(
        change(frame.assign(c=np.arange(80) // 5 * 5 + (frame.index > 75)).to_csv(index=False))
    )

    def outcome():
        try:
            classes = read_classes(file)
        except InputError as error:
            return str(error)
        return classes.names, classes.vectors.tolist()

    slow = outcome()
    monkeypatch.setattr("zslray.readers.tables.sheets.LARGE_BYTES", 0)
    assert outcome() == slow


@pytest.mark.parametrize("name", ["t.pkl", "t.pt", "t.h5", "t.dat"])
def test_a_format_that_is_not_read_is_refused_with_those_that_are(tmp_path, name):
    FRAME.to_pickle(tmp_path / name, compression=None)
    with pytest.raises(InputError, match="Save it as CSV"):
        read_classes(tmp_path / name)


def far_cell(file, place, value):
    book = openpyxl.Workbook()
    for row in (["Birds"], list(FRAME), *FRAME.to_numpy().tolist()):
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active[place], book.active[place].number_format = value, "0.00"
    book.save(file)
    return file


def test_a_far_cell_in_a_workbook_takes_no_memory(tmp_path):
    file = far_cell(tmp_path / "t.xlsx", "I20000", None)
    tracemalloc.start()
    try:
        assert_clean(file)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_workbook_and_json_lines_meet_their_limits_first(tmp_path, write, monkeypatch):
    monkeypatch.setitem(LIMITS, "cells", 10_000)
    with pytest.raises(InputError, match="more than 10,000 cells"):
        read_classes(far_cell(tmp_path / "t.xlsx", "XFD9", " "))
    monkeypatch.setitem(LIMITS, "classes", 10)
    for worded in (False, True):
        with pytest.raises(InputError, match="more than 10 classes"):
            read_classes(write("{never parsed\n" * 99, "t.jsonl"), worded=worded)


def test_a_word_that_was_never_learnt_is_named_and_so_is_an_empty_cell():
    given, reading = pd.DataFrame({"size": [1, 5, 2], "coat": ["Brown", "", "pink"]}), Reading()
    open_table(given, "samples", [], reading).check_learnt(["size", "coat=brown", "coat=white"])
    said = [str(finding) for finding in reading.findings if finding.role == "skipped"]
    assert [text.partition("(")[2].split()[0] for text in said] == ["''", "'pink'"]
