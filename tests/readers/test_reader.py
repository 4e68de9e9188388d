"""Samples as people bring them are read whole and in order, or refused."""

import csv
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.tiny_backbones import colour_folders
from zslray import InputError
from zslray.data.dataset import Source
from zslray.data.limits import LIMITS
from zslray.encoders.pixels import Preprocessor
from zslray.readers.reading import Reading
from zslray.readers.samples.examples import read_examples, without_copies
from zslray.readers.samples.reader import read_samples
from zslray.reports.tables import write_table

TEXTS = ["The lamp flickers, then dies", 'It said "no" to my card', "Label", "My bill is too high"]
FRAME = pd.DataFrame({"id": ["007", "=b", "c", "d"], "text": TEXTS})
NUMBERS = ["1", "2", "3", "4"]
LINES = "\n".join(TEXTS)


def read(samples, **options):
    return read_samples(samples, Reading(**options))


def table(frame=FRAME, **options):
    return frame.to_csv(**{"index": False} | options)


WITH_IDS = {
    "plain.csv": table(),
    "a heading in a cell.csv": table(FRAME.assign(product=["Lamp", "Label", "id", "Text"])),
    "semicolons.csv": table(sep=";").encode("utf-16"),
    "title.csv": "Tickets of May\n\n" + table(),
    "title like a heading.csv": "Customer feedback\n\n" + table(),
    "wide title.csv": "Made by,Ana,today\n" + table(),
    "blank lines.csv": table().replace("\nc,", "\n\nc,"),
    "no suffix": table(sep="\t"),
    "tabs.txt": table(sep="\t"),
    "by id.json": json.dumps(dict(FRAME.to_numpy())),
    "tags.json": FRAME.assign(tags=[["a", "b"]] * 4).to_json(orient="records"),
    "comments.csv": table(FRAME.rename(columns={"text": "comment"})),
}
NUMBERED = {
    "review.csv": "review\n" + LINES,
    "one title.csv": "Reviews of May\n\nreview\n" + LINES,
    "comments above.csv": "sep=,\n# Source: shop\n" + table(FRAME[["text"]]),
    "fenced.csv": "```csv\nreview\n" + LINES + "\n```\n",
    "quoted.csv": table(FRAME[["text"]]),
    "unknown heading.csv": "Anliegen\n" + LINES,
    "no heading.csv": table(FRAME[["text"]], header=False),
    "doubled line ends.csv": table(FRAME[["text"]], lineterminator="\r\r\n"),
    "survey.csv": table(pd.DataFrame({"When": "2024-05-01", "What can we do better?": TEXTS})),
    "lines.txt": LINES + "\n\n",
    "records.jsonl": FRAME[["text"]].to_json(orient="records", lines=True),
    "list.json": json.dumps(TEXTS),
    "saved.parquet": FRAME[["text"]].to_parquet(),
}


@pytest.mark.parametrize("name", WITH_IDS | NUMBERED)
def test_a_file_of_texts(write, name):
    samples = read(write((WITH_IDS | NUMBERED)[name], name))
    names = list(FRAME["id"]) if name in WITH_IDS else NUMBERS
    assert (samples.texts, samples.names, samples.faults) == (TEXTS, names, {})
    assert samples.numbered == (name in NUMBERED)


def test_texts_in_python_and_in_documents(write, tmp_path):
    assert (read(TEXTS).texts, read(TEXTS).names) == (TEXTS, NUMBERS)
    assert read(FRAME.set_index("id")["text"]).names == list(FRAME["id"])
    assert read(TEXTS[:1]).texts == TEXTS[:1]
    assert list(read([TEXTS[0], None, " "]).faults) == [1, 2]
    files = [write(text.replace(" ", "\n\n"), f"{n}.txt") for n, text in enumerate([*TEXTS, ""])]
    for samples in (read(tmp_path), read(files)):
        assert (samples.texts[:4], samples.names) == (TEXTS, list(map(str, files)))
        assert list(samples.faults) == [4]


def test_an_empty_row_keeps_its_number(write):
    for file in (write("text\na\n\nb\nc"), write("a\n\nb\nc", "t.txt")):
        assert (read(file).texts, list(read(file).faults)) == (["a", "", "b", "c"], [1])
    assert read(write('{"text": "a"}\n\n{"text": "b"}', "t.jsonl")).names == ["1", "3"]
    assert read(write("text,n\na,1\n\nb,1\nc,1")).names == ["1", "3", "4"]


def test_a_first_text_that_reads_like_a_heading_is_not_lost_silently(write, caplog):
    assert read(write("Bad review\n" + LINES, "t.txt")).texts == ["Bad review", *TEXTS]
    assert read(write("Bad review\n" + LINES)).texts == TEXTS
    assert "'Bad review' is no sample" in caplog.text


def test_repeated_ids_are_not_pivoted():
    thread = FRAME.assign(id=[1, 1, 2, 2], author=["ana", "bo"] * 2)
    assert (read(thread).names, read(thread).texts) == (["1", "1", "2", "2"], TEXTS)


def test_a_text_may_be_long_up_to_the_limit(write, monkeypatch):
    file = write(table(pd.DataFrame({"text": [long := "é, b " * 300_000 + "end", "short"]})))
    assert read(file).texts == [long, "short"]
    monkeypatch.setitem(LIMITS, "characters in a text", 1000)
    with pytest.raises(InputError, match="1,000 characters in a text"):
        read(file)


@pytest.mark.parametrize(
    ("content", "name", "remedy"),
    [
        ("".join(f"k{n}\t{text}\n" for n, text in enumerate(TEXTS)), "t.tsv", "2"),
        ("a,b\nred,cold\nblue,warm", "t.csv", "b"),
        ("drink\nmilk\ntea", "t.csv", "drink"),
    ],
)
def test_a_refusal_names_the_option_that_works(write, content, name, remedy):
    with pytest.raises(InputError, match="--text"):
        read(write(content, name))
    assert read(write(content, name), text=[remedy]).texts in (
        TEXTS,
        ["cold", "warm"],
        ["milk", "tea"],
    )


@pytest.mark.parametrize(
    "data",
    [
        [[text, "a"] for text in TEXTS],
        {"train": [["x", "a"]], "test": [["y", "b"]]},
        [{"text": TEXTS}],
        3,
    ],
)
def test_json_of_another_shape_is_refused(write, data):
    with pytest.raises(InputError, match=r"list of records|holds a list"):
        read(write(json.dumps(data), "t.json"))


def test_pictures_in_lists_manifests_and_python(write, tmp_path):
    files = sorted(colour_folders(tmp_path / "shots", 1).rglob("*.png"))
    paths = [str(file.relative_to(tmp_path)) for file in files]
    captioned = pd.DataFrame({"file_name": paths, "text": TEXTS[:3]})
    for samples in (
        write("\n".join(paths), "list.txt"),
        write("".join(f"{path} 3\n" for path in paths), "numbered.txt"),
        write("".join(f"{path},cat\n" for path in paths), "bare.csv"),
        manifest := write(captioned.to_json(orient="records", lines=True), "metadata.jsonl"),
        list(map(str, files)),
    ):
        assert read(samples).pictures == files
    assert read(manifest, text=["text"]).texts == TEXTS[:3]
    images = [Image.open(io.BytesIO(file.read_bytes())) for file in files]
    np.testing.assert_equal(Preprocessor()(read(images).pictures), Preprocessor()(files))
    files[1].unlink()
    assert "there is no file" in read(manifest).faults[1]


def test_bad_numbers_are_faults_of_their_rows():
    source, frame = (
        Source(columns=("f", "g")),
        pd.DataFrame({"f": [1, None, 3], "g": [2, None, "x"]}),
    )
    assert list(read_samples(frame, Reading(), source, 2).faults) == [1, 2]
    assert list(read_samples(frame[1:2], Reading(), source, 2).faults) == [0]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_an_edited_output_gives_examples_by_its_ids(tmp_path, name):
    ids, classes = ["=b", "=b", "007", "c", "d"], ["=sum", "other", "lamp", "(none)", "(skipped)"]
    output = pd.DataFrame({"sample": ids, "rank": [1, 2, 1, 1, 1], "class": classes})
    write_table(output, tmp_path / name)
    examples = read_examples(tmp_path / name, read(FRAME))
    assert (examples.labels, examples.matches) == (["=sum", "lamp", "(none)"], [1, 0, 2])
    assert examples.texts == [TEXTS[1], TEXTS[0], TEXTS[2]]


def test_ids_are_found_as_a_spreadsheet_leaves_them_or_refused(write):
    assert read_examples(write("sample,class\n7,lamp"), read(FRAME)).matches == [0]
    with pytest.raises(InputError, match="no samples have the id 'z'"):
        read_examples(write("sample,class\nz,lamp"), read(FRAME))
    with pytest.raises(InputError, match="4 samples have the id 'a'"):
        read_examples(write("sample,class\na,lamp"), read(FRAME.assign(id="a")))


def test_pictures_are_found_from_any_folder_and_a_moved_one_stays(write, tmp_path):
    shots = colour_folders(tmp_path / "shots", 2)
    edited = write("sample,rank,class\nelsewhere/shots/red/01.png,1,rose")
    assert read_examples(edited, read(shots)).pictures == [shots / "red/01.png"]
    (right := shots / "right/rose").mkdir(parents=True)
    shutil.copy(shots / "red/00.png", right)
    shutil.move(shots / "red/01.png", right)
    samples = without_copies(read(shots), right.parent)
    assert samples.pictures[4:] == [shots / "red/00.png", right / "01.png"]
    assert read_examples(right.parent, samples).matches == [4, 5]


WORDS = ["label", "text", "id", "Total", "class", "7", "3.5", "no", "yes", "a", "lamp", "né", "NA"]
MARKS = [",", ";", "\t", '"', "'", "|", "#", "\n", " ", " ", " "]
PHRASES = st.lists(st.sampled_from(WORDS + MARKS), max_size=9).map("".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(PHRASES, min_size=1, max_size=8), st.sampled_from(",;\t"), st.integers(0, 3))
def test_any_texts_are_read_back_or_refused(tmp_path_factory, texts, delimiter, layout):
    rows = [[f"t{n}", "Label", text][min(layout, 2) :] for n, text in enumerate(texts)]
    file = tmp_path_factory.getbasetemp() / ("texts.txt" if layout == 3 else "texts.csv")
    with file.open("w", newline="", encoding="utf-8") as stream:
        if layout == 3:
            stream.writelines(f"{text.replace(chr(10), ' ')}\n" for text in ["So it goes", *texts])
        else:
            csv.writer(stream, delimiter=delimiter).writerows(
                [["id", "topic", "text"][layout:], *rows]
            )
    expected = [" ".join(text.split()) for text in ["So it goes"] * (layout == 3) + texts]
    try:
        samples = read(file)
    except InputError:
        assert not any(expected)
        return
    names = [f"t{n}" if not layout else str(n + 1) for n in range(len(expected))]
    assert {n: t for n, t in zip(samples.names, samples.texts, strict=True) if t} == {
        n: t for n, t in zip(names, expected, strict=True) if t
    }


@pytest.mark.parametrize("block", [1, 7, 40])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_blocks_may_end_anywhere(write, monkeypatch, block, encoding):
    monkeypatch.setattr("zslray.readers.tables.delimited.BLOCK", block)
    broken = FRAME.assign(text=[text.replace(" ", "\r\n") for text in TEXTS])
    samples = read(write(("Tickets\n\n" + table(broken, lineterminator="\r\n")).encode(encoding)))
    assert (samples.names, samples.texts) == (list(FRAME["id"]), TEXTS)


@pytest.mark.parametrize("heading", ["RelativePath", "Camera"])
def test_a_pictures_folder_may_have_a_column_of_its_own(tmp_path, write, heading):
    files = sorted(colour_folders(tmp_path / "survey", 30).rglob("*.png"))
    rows = pd.DataFrame([(f.parent.name, f.name) for f in files], columns=[heading, "File"])
    for place in ("survey/list.csv", "list.csv"):
        samples = read(write(table(rows), place))
        assert (samples.pictures, samples.names[0]) == (files, "blue/00.png")
    files[0].unlink()
    assert list(read(tmp_path / "survey/list.csv").faults) == [0]
    with pytest.raises(InputError, match=r"may be .*survey/\w+/\d+.png or .*survey/"):
        read(write(table(rows[["File"]]), "survey/list.csv"))


def test_names_that_only_their_folders_tell_apart_are_not_one_picture(tmp_path, write):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    samples = read(write("folder,file\nnorth,a.png\nsouth,a.png"))
    assert "there is no file 'south/a.png'" in samples.faults[1]


def test_a_broken_record_is_named_by_its_line(write):
    with pytest.raises(InputError, match=r"t\.jsonl, line 3"):
        read(write('{"text": "a"}\n\n{"text": b}', "t.jsonl"))


def test_a_tilde_in_a_text_or_in_a_listed_name_is_no_home_folder(tmp_path, write):
    assert read(["~5 days late"]).texts == ["~5 days late"]
    Image.new("RGB", (4, 4)).save(tmp_path / "~1.png")
    assert read(write("path\n~1.png")).pictures == [tmp_path / "~1.png"]


def test_a_listed_name_keeps_its_spaces(tmp_path, write):
    Image.new("RGB", (4, 4)).save(tmp_path / "two  spaces.png")
    assert read(write("path\ntwo  spaces.png")).pictures == [tmp_path / "two  spaces.png"]
