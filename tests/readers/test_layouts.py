"""Tables as people lay them out give the data set of the clean ones, or a message."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import zslray
from zslray import InputError
from zslray.readers.classes.reader import read_classes
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_features
from zslray.readers.samples.tables import read_table

NAMES = ["oak", "Scots pine", "yew", "Föhre", "ash", "elm"]
TRAITS = ["tall", "needles", "berries", "hardy"]
MATRIX = np.array([[n >> bit & 1 for bit in range(4)] for n in (9, 3, 6, 10, 1, 12)])
WIDE = pd.DataFrame(MATRIX, pd.Index(NAMES, name="class"), TRAITS)
CLASSES = WIDE.reset_index()
LONG = CLASSES.melt("class", var_name="attribute")
NUMBERS = np.arange(4).repeat(5)
FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)).round(2), columns=[*"fgh"])
SAMPLES = FEATURES.assign(label=np.array(NAMES)[NUMBERS])
CLEAN = read_table(SAMPLES, CLASSES, Reading())
SENTENCES = [f"a tree that is number {word} here" for word in "abcdef"]


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def marked(yes, no):
    return WIDE.map(lambda value: yes if value else no).reset_index()


def r_table(frame, separator=" "):
    return frame.to_csv(sep=separator, index_label=False, quoting=2)


def matrix(values, separator=" "):
    return "".join(separator.join(f"{value:.3e}" for value in row) + "\n" for row in values)


@pytest.fixture
def read(write):
    def read(classes=CLASSES, samples=SAMPLES, names=None, **options):
        classes, samples, names = (
            write(given, f"{stem}.json" if given[:1] in ("{", "[") else f"{stem}.csv")
            if isinstance(given, str | bytes)
            else given
            for stem, given in (("classes", classes), ("samples", samples), ("names", names))
        )
        return read_table(samples, classes, Reading(class_names=names, **options))

    return read


def assert_clean(data):
    assert data.class_names == CLEAN.class_names
    for field in ("class_vectors", "pooled", "labels"):
        np.testing.assert_equal(getattr(data, field), getattr(CLEAN, field))


def roles(data):
    return {finding.column or finding.row: finding.role for finding in data.understood}


CLASS_LAYOUTS = {
    "numbered": csv(CLASSES.assign(lfd=range(1, 7))),
    "numbered first, from 0": csv(CLASSES.rename(columns={"class": "tree"}).reset_index(names="#")),
    "numbered with gaps": csv(CLASSES.assign(classID=[40, 7, 19, 3, 88, 21])),
    "numbered under 'class'": csv(
        CLASSES.rename(columns={"class": "name"}).assign(**{"class": range(6)})
    ),
    "numbered in tens": csv(CLASSES.set_axis(range(10, 70, 10)).reset_index(names="k")),
    "second name": csv(CLASSES.assign(wnid=[f"n0{n}4" for n in range(6)])),
    "remarks": csv(CLASSES.assign(todo=[None, "ask", None, None, "ask", None])),
    "full remarks": csv(CLASSES.assign(Comments=["ok", "ok", "rare"] * 2)),
    "remarks of question marks": csv(CLASSES.assign(sure=["?", *[None] * 5])),
    "remarks among NA": csv(CLASSES.assign(chk=["ask Bo", *["NA"] * 5])),
    "a column of totals": csv(CLASSES.assign(Sum=MATRIX.sum(1))),
    "total on top": csv(pd.concat([WIDE.sum().to_frame("All").T, WIDE]).reset_index(names="class")),
    "ticks with a total": csv(marked("*", "")) + "Total,3,3,2,3\n",
    "empty column": csv(CLASSES.assign(later=None)),
    "split": csv(CLASSES.assign(split=["seen"] * 4 + ["unseen"] * 2, seen=[1] * 4 + [0] * 2)),
    "descriptions too": csv(CLASSES.assign(habit=SENTENCES)),
    "turned": WIDE.T.to_csv(index_label="attribute"),
    "turned, no corner": WIDE.T.to_csv(),
    "turned, 'class' in the corner": WIDE.T.to_csv(index_label="class", sep=";"),
    "turned, with totals": WIDE.assign(Total=WIDE.sum(axis=1)).T.to_csv(),
    "turned, with numbers": WIDE.assign(id=range(6)).T.to_csv(),
    "turned, with notes": WIDE.T.reset_index(names="trait")
    .assign(n=range(4), notes="ok")[["n", *NAMES, "trait", "notes"]]
    .to_csv(),
    "turned frame": WIDE.T,
    "long": csv(LONG),
    "long, other headings": csv(LONG.set_axis(["tree", "what", "level"], axis=1).iloc[:, ::-1]),
    "long, attribute first": csv(LONG[["attribute", "class", "value"]]),
    "long, with remarks": csv(LONG.assign(chk=["ask", *[None] * 23])),
    "long, no header": csv(LONG, header=False),
    "turned, from R": r_table(WIDE.T),
    "JSON, split": WIDE.to_json(orient="split"),
    "long, numbered": LONG.assign(class_id=[*range(1, 7)] * 4).to_csv(),
    "long, in words": csv(LONG.assign(value=LONG["value"].map({1: "yes", 0: "no"}))),
    "R": r_table(WIDE),
    "R, trailing spaces": r_table(WIDE).replace("\n", " \n"),
    "R, no-break spaces": r_table(WIDE).replace('" "', '"\xa0"'),
    "R, tabs": r_table(WIDE, "\t"),
    "R, numbered": r_table(CLASSES.set_axis(range(1, 7))),
    "aligned": CLASSES.replace("Scots pine", '"Scots pine"').to_string(index=False),
    "Y and N": csv(marked("Y", "n")),
    "ja and nein": csv(marked("ja", "nein"), sep=";"),
    "plus and minus": csv(marked("+", "-")),
    "crosses": csv(marked("X", "")),
    "ticks": csv(marked("✔️", "")),
    "ticks and crosses": csv(marked("✓", "✗")),
    "crosses and dashes": csv(marked("x", "-")),
    "ones": marked(1, None),
    "one ticked column": csv(CLASSES.assign(hardy=marked("x", "")["hardy"])),
    "Windows-1252": csv(CLASSES, sep=";").encode("cp1252"),
    "UTF-16": csv(CLASSES, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "JSON by class": WIDE.to_json(orient="index"),
    "JSON by attribute": WIDE.to_json(),
    "JSON records": '{"version": 2, "trees": ' + CLASSES.to_json(orient="records") + "}",
    "JSON columns": json.dumps(CLASSES.to_dict("list")),
    "sum and mean": csv(CLASSES.assign(id=range(6))) + "Total,3,3,2,3,\nMean,.5,.5,.33,.5,\n",
}


@pytest.mark.parametrize("layout", CLASS_LAYOUTS)
def test_a_layout_of_classes(read, write, layout):
    table = CLASS_LAYOUTS[layout]
    assert read(table).fingerprint == CLEAN.fingerprint
    if isinstance(table, str | bytes):
        table = write(table, "new.json" if table[:1] in ("{", "[") else "new.csv")
    added = read_classes(table, attributes=TRAITS, source=CLEAN.source)
    names, vectors = added.names, added.vectors
    assert (list(names), vectors.tolist()) == (NAMES, MATRIX.tolist())


SHUFFLED = np.random.default_rng(1).permutation(20)
NAMED = SAMPLES.set_axis([f"s{n}" for n in range(20)])
SAMPLE_LAYOUTS = {
    "label as a number": csv(SAMPLES.assign(y=np.array([7, 2, 0, 5])[NUMBERS])),
    "label in other words": csv(SAMPLES.assign(latin=np.array([*"pqrs"])[NUMBERS])),
    "rows numbered": csv(SAMPLES.assign(run=range(101, 121))),
    "rows numbered, then sorted": csv(SAMPLES.assign(n=SHUFFLED)),
    "rows numbered in tens": csv(SAMPLES.assign(t=range(0, 200, 10))),
    "rows numbered by label": csv(SAMPLES.assign(rep=np.arange(20) % 5)),
    "label as flags": csv(SAMPLES.join(pd.get_dummies(SAMPLES["label"]))),
    "dates": csv(SAMPLES.assign(day=["1.3.2024", "12.3.2024"] * 10)),
    "sum without a title": csv(SAMPLES) + "{:.2f},{:.2f},{:.2f},\n".format(*FEATURES.sum()),
    "rows named": csv(SAMPLES.assign(photo=[f"IMG_{n}.jpg" for n in range(20)])),
    "remarks": csv(SAMPLES.assign(seen_by=["Ana", *[None] * 19])),
    "R": r_table(SAMPLES.set_axis(range(1, 21))),
    "turned": NAMED.T.to_csv(),
    "turned, labels on top": SAMPLES[["label", *"fgh"]].T.to_csv(header=False),
    "long": csv(NAMED.reset_index(names="id").melt(["id", "label"])),
    "total under a feature": csv(SAMPLES) + "Total,{1:.2f},{2:.2f},\n".format(*FEATURES.sum()),
    "JSON": SAMPLES.to_json(orient="records"),
    "UTF-16": csv(SAMPLES, sep="\t", decimal=",").encode("utf-16"),
}


@pytest.mark.parametrize("layout", SAMPLE_LAYOUTS)
def test_a_layout_of_samples(read, write, layout):
    table = SAMPLE_LAYOUTS[layout]
    assert read(samples=table).fingerprint == CLEAN.fingerprint
    file = write(table, "new.json" if table[:1] == "[" else "new.csv")
    assert read_features(file, CLEAN.source, 3)[1].tolist() == FEATURES.to_numpy().tolist()


def lines(form, first=1):
    return "".join(form.format(n=n, name=name) + "\n" for n, name in enumerate(NAMES, first))


@pytest.mark.parametrize(
    ("classes", "names", "first"),
    [
        (csv(CLASSES.assign(class_id=range(1, 7))), None, 1),
        (csv(CLASSES.assign(k=range(11, 17)), index=True), None, 11),
        (csv(CLASSES), lines("{n} {name}"), 1),
        (csv(CLASSES.assign(**{"class": range(1, 7)})), lines("{n}. {name}"), 1),
        (matrix(MATRIX), lines("{n} {name}"), 1),
        (matrix(MATRIX, ","), "id,name\n" + lines("{n},{name}", 0), 0),
        (matrix(MATRIX, "\t"), lines("{name}\t{n}"), 1),
        (matrix(MATRIX.T), lines("{name}"), 0),
        (matrix(np.c_[1:7, MATRIX]), json.dumps(dict(enumerate(NAMES, 1))), 1),
        ("# " + " ".join(TRAITS) + "\n" + matrix(MATRIX), json.dumps(NAMES), 0),
        (csv(WIDE), "".join(reversed(lines("{n:03}: {name}").splitlines(True))), 1),
        (csv(CLASSES, header=False), lines("{n} {name}"), 1),
        (matrix(MATRIX), "Trees of the park\n" + lines("{n} - {name}"), 1),
        (matrix(MATRIX), lines("{n}.{name}"), 1),
        (matrix(MATRIX), lines("{name} {n}", 0), 0),
        (matrix(MATRIX), "Nr;Baum;Art\n" + lines("{n};{name};tree"), 1),
        (csv(WIDE.T), lines("{n}: '{name}',"), 1),
        (WIDE.assign(id=range(1, 7))[["id", *TRAITS]].T.to_csv(), None, 1),
        ("npy", lines("{n} {name}"), 1),
    ],
)
def test_labels_that_are_numbers(read, tmp_path, classes, names, first):
    if classes == "npy":
        np.save(classes := tmp_path / "classes.npy", MATRIX.astype(bool))
    assert_clean(read(classes, csv(FEATURES.assign(label=NUMBERS + first * 1.0)), names))


@pytest.mark.parametrize("suffix", [".xlsx", ".XLSM"])
def test_class_names_in_a_workbook(read, tmp_path, suffix):
    pd.Series(NAMES, range(1, 7)).to_excel(book := tmp_path / "names.xlsx", header=False)
    names = book.rename(book.with_suffix(suffix))
    assert_clean(read(matrix(MATRIX), csv(FEATURES.assign(label=NUMBERS + 1)), names))


def test_labels_that_are_codes_give_the_classes_names(read):
    codes = np.array([f"n0{n}4" for n in range(6)])
    assert_clean(
        read(
            CLASSES.set_index(codes).reset_index(names="wnid"),
            FEATURES.assign(label=codes[NUMBERS]),
        )
    )


def test_labels_from_one_never_shift(read):
    for classes, names in (
        (matrix(MATRIX), lines("{name}")),
        (matrix(MATRIX), None),
        (CLASSES, None),
    ):
        with pytest.raises(InputError, match="--class-names"):
            read(classes, FEATURES.assign(label=NUMBERS + 1), names)
    for vectors in (MATRIX, pd.DataFrame(MATRIX)):
        with pytest.raises(InputError, match=r"from 0 or from 1.*range\(1, 7\)"):
            zslray.make_dataset(FEATURES, NUMBERS + 1, vectors)
        for options in ({"class_names": range(1, 7)}, {"unseen": [6]}):
            data = zslray.make_dataset(FEATURES, NUMBERS + 1, vectors, **options)
            assert (data.labels.tolist(), data.class_names[0]) == (NUMBERS.tolist(), "1")


def test_words_become_an_attribute_each(read, write):
    bark = ["Grey", "red.", "red", "red", "grey", "dark brown"]
    data = read(csv(CLASSES.assign(bark=bark)))
    assert data.attribute_names[4:] == ("bark=dark brown", "bark=grey", "bark=red")
    assert data.class_vectors[:, 4:].argmax(1).tolist() == [1, 2, 2, 2, 1, 0]
    new = write("class,bark,tall,needles,berries,hardy\nfir,RED,x,x,,\n")
    vectors = read_classes(new, attributes=data.attribute_names, source=data.source).vectors
    assert vectors.tolist() == [[1, 1, 0, 0, 0, 0, 1]]

    samples = SAMPLES.assign(soil=["clay", "sand"] * 10)
    source = read(samples=samples).source
    assert read_features(samples[:2], source, 5)[1][:, 3:].tolist() == [[1, 0], [0, 1]]


def test_descriptions_in_every_form(read, text_encoder):
    options = {"encoder": text_encoder}
    table = pd.DataFrame({"class": NAMES, "description": SENTENCES})
    clean = read(table, **options)
    for form in (
        csv(table.assign(nr=range(6))),
        csv(table.assign(taxon=[90, 14, 3, 77, 250, 8])),
        csv(table.assign(genus=["a", "b"] * 3).rename(columns={"description": "habit"})),
        json.dumps(dict(zip(NAMES, SENTENCES, strict=True))),
        json.dumps({name: [text] for name, text in zip(NAMES, SENTENCES, strict=True)}),
    ):
        assert read(form, **options).fingerprint == clean.fingerprint

    both = clean.class_vectors + clean.class_vectors[0]
    for form in (
        json.dumps({name: [text, SENTENCES[0]] for name, text in table.to_numpy()}),
        csv(pd.concat([table, table.assign(description=SENTENCES[0])])),
        csv(table.assign(description_2=SENTENCES[0])),
    ):
        expected = both / np.linalg.norm(both, axis=1, keepdims=True)
        np.testing.assert_allclose(read(form, **options).class_vectors, expected, atol=1e-6)


def test_a_workbook_with_merged_labels_ticks_and_notes(read, tmp_path):
    book, file = openpyxl.Workbook(), tmp_path / "trees.xlsx"
    notes = pd.DataFrame({"key": ["class", "version", "year"], "meaning": ["a tree", 2, 2024]})
    for title, frame in (("Tabelle2", notes), ("Trees", marked("x", None)), ("Logs", SAMPLES)):
        sheet = book.create_sheet(title)
        for row in (
            ["Survey"],
            list(frame.columns),
            *frame.replace({np.nan: None}).to_numpy().tolist(),
        ):
            sheet.append(row)
        sheet.merge_cells("A1:E1")
    for top in range(3, 23, 5):
        sheet.merge_cells(f"D{top}:D{top + 4}")
    book.save(file)
    assert read(file, file).fingerprint == CLEAN.fingerprint

    book.copy_worksheet(book["Trees"])
    book.save(file)
    with pytest.raises(InputError, match=r"'Trees', 'Trees Copy'. Name one: .*xlsx#Trees"):
        read(file)
    assert read(tmp_path / "trees.xlsx#Trees Copy").fingerprint == CLEAN.fingerprint


def test_a_summary_row_is_named_and_a_class_in_use_is_none(read):
    table = csv(CLASSES) + "average,0.5,0.5,0.33,0.5\n"
    assert (roles(data := read(table))[8], len(data.class_names)) == ("dropped", 6)
    assert len(read(table, keep=["Average"]).class_names) == 7
    assert len(read(table, SAMPLES.replace("oak", "average")).class_names) == 7
    assert roles(read(csv(CLASSES) + "average,1,1,1,1\n"))[8] == "kept"


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        ("classes", [3, 1, 2, 6, 4, 5]),
        ("classes", ["red", "red", None, "grey", "grey", "red"]),
        ("classes", ["yes", "no", "maybe", "no", "no", "yes"]),
        ("classes", ["4 legs", "2 legs"] * 3),
    ],
)
def test_two_plausible_readings_are_refused_until_an_option_decides(read, table, cells):
    classes = CLASSES.assign(odd=cells)
    with pytest.raises(InputError, match=r"'odd'.*--ignore"):
        read(classes)
    assert read(classes, ignore=["odd"]).fingerprint == CLEAN.fingerprint
    assert read(classes, keep=["odd"]).attribute_names[4].startswith("odd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": SAMPLES.assign(label=SAMPLES["label"].drop_duplicates())}, "fill it down"),
        ({"classes": csv(marked("Y", "N")).replace("Y,Y", "Y,")}, "'needles': the cell is empty"),
        ({"classes": csv(LONG.drop(3))}, "'tall': the cell is empty"),
        ({"classes": csv(LONG) + "oak,tall,0"}, "row 26.*'oak' has it already"),
        ({"classes": csv(marked("Y", "N")).replace("Y,Y", "Y,-")}, "'-' is not a finite"),
        ({"samples": csv(SAMPLES) + "-,-,-,"}, "row 22, column 'f': '-' is not a finite"),
        ({"classes": csv(CLASSES.assign(hardy=[1, 0, "x", 0, 1, 0]))}, "'x' is not a finite"),
        ({"classes": CLASSES[["class", "tall"]].assign(description="big")}, "--keep 'tall'"),
        ({"classes": CLASSES.assign(hardy=["x", "(x)", *[None] * 4])}, "ticks among words"),
        ({"classes": matrix(MATRIX)}, "--class-names"),
        ({"classes": matrix(MATRIX[1:]), "names": lines("{name}")}, "5 rows, and there are 6"),
        ({"classes": '{"oak": [1], "oak": [2]}'}, "'oak' is listed 2 times"),
        ({"ignore": ["hardi"]}, "Did you mean 'hardy'"),
    ],
)
def test_a_fault_is_named(read, arguments, message):
    with pytest.raises(InputError, match=message):
        read(**arguments)


def test_an_import_prints_and_returns_what_it_understood(write, cli):
    samples = write(csv(SAMPLES.assign(y=NUMBERS, row=range(20), wind=SHUFFLED / 7)), "s.csv")
    classes = write(csv(CLASSES.assign(id=range(6), notes=None)), "c.csv")
    words = ["data", "import", "table", samples, "--attributes", classes, "--ignore", "wind"]
    printed = cli(*words, "--name", "t", "--json")
    assert printed.json["fingerprint"] == CLEAN.fingerprint
    assert {each["column"]: each["role"] for each in printed.json["understood"]} == {
        **{"class": "name", "id": "number", "notes": "note"},
        **{"label": "label", "y": "label", "row": "number", "wind": "ignored"},
    }
    assert "s.csv, column 'y': label (it is the label again" in printed.err
    cli(*words, "--name", "kept", "--keep", "y", "--keep", "id")
    kept = zslray.load_data("kept")
    assert (kept.source.columns[-1], kept.attribute_names[-1]) == ("y", "id")


def test_test_labels_choose_no_column(read):
    samples = SAMPLES.assign(y=np.array([7, 2, 0, 5])[NUMBERS])
    redrawn = samples.copy()
    redrawn.loc[10:, "label"] = ["yew", "Föhre"] * 5
    first, second = (read(samples=each, unseen=["yew", "Föhre"]) for each in (samples, redrawn))
    assert first.source == second.source
    assert first.source.columns == ("f", "g", "h")


def test_the_flags_of_unseen_classes_are_labels_too(read):
    flagged = SAMPLES.join(pd.get_dummies(SAMPLES["label"]))
    assert read(samples=flagged, unseen=["yew"]).source.columns == ("f", "g", "h")


@pytest.mark.parametrize(
    ("text", "name"),
    [('["yew", "ash"]', "u.json"), ('{"unseen": ["yew"]}', "u.json"), ("- yew\n", "u.yaml")],
)
def test_unseen_classes_in_json_or_yaml(read, write, text, name):
    assert read(unseen=write(text, name)).fingerprint == read(unseen=["yew"]).fingerprint
    with pytest.raises(InputError, match="a class on each line"):
        read(unseen=write("yew, ash", "u.txt"))


@pytest.mark.parametrize("sizes", ["", "9 25\n"])
def test_the_listed_classes_take_their_words_vectors(read, write, sizes):
    words = ['"', ",", "elm", "ash", "föhre", "yew", "pine", "scots", "oak"]
    vectors = dict(zip(words, np.random.default_rng(0).normal(size=(9, 25)).round(3), strict=True))
    text = "".join(f"{word} {' '.join(map(str, row))} \n" for word, row in vectors.items())
    data = read(file := write(sizes + text, "vectors.txt"), names=NAMES)
    expected = [np.mean([vectors[word] for word in name.lower().split()], 0) for name in NAMES]
    assert list(data.class_names) == NAMES
    np.testing.assert_allclose(data.class_vectors, expected, atol=1e-6)
    with pytest.raises(InputError, match="no vector for 'larch'"):
        read(file, names=[*NAMES, "larch"])
