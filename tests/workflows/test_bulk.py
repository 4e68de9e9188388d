"""Predicting, counting and labelling with Ray's workers as the readers."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import fs

import zslray
from tests.finished_runs import finished_run
from tests.own_data import colours
from tests.processes import command, s3_server
from tests.tiny_backbones import COLOURS, colour_folders, tiny_image_text_model, tiny_text_encoder
from zslray import InputError
from zslray.data.store import open_dataset
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_samples
from zslray.storage import Folder
from zslray.workflows import bulk
from zslray.workflows.bulk import parquet, reading
from zslray.workflows.bulk.jobs import PartClassifier
from zslray.workflows.bulk.listing import Inputs
from zslray.workflows.bulk.output import Output


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")
    return folder


def texts_in(folder, sizes, group=None):
    folder.mkdir(exist_ok=True)
    for file, size in enumerate(sizes):
        texts = pd.Series([f"text {file} {row + 1}" for row in range(size)], dtype=str)
        pd.DataFrame({"text": texts}).to_parquet(folder / f"{file}.parquet", row_group_size=group)
    return folder


def cut(inputs):
    kind, files, _ = inputs.files()
    read = reading.PartReader(inputs, Reading()).of(kind, files)
    return read, read.parts(files)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=4), *[st.integers(1, 12)] * 4)
def test_the_parts_hold_each_row_once(tmp_path_factory, sizes, group, part, held, most):
    folder = texts_in(tmp_path_factory.mktemp("in"), sizes, group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "TEXTS", part)
        patch.setattr(reading, "PARTS", most)
        patch.setattr(parquet, "ROWS", held)
        read, pieces = cut(Inputs(folder, False, True))
        tables = [table for _, own in pieces.groupby("part") for table in read(own)]
    assert pieces["part"].max() <= most
    assert [pair for table in tables for pair in zip(table.names, table.texts, strict=True)] == [
        (f"{folder}/{file}.parquet:{row + 1}", f"text {file} {row + 1}")
        for file, size in enumerate(sizes)
        for row in range(size)
    ]


def test_a_part_is_named_by_its_files_and_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "TEXTS", 4)
    _, pieces = cut(Inputs(touch(texts_in(tmp_path, [6, 2]), "2.csv"), False, True))
    names = [reading.name_part(own) for _, own in pieces.groupby("part")]
    assert [name.replace(f"{tmp_path}/", "") for name in names] == [
        "Part 0 (0.parquet to 0.parquet, row 4)",
        "Part 1 (0.parquet, row 5 to 1.parquet, row 2)",
        "Part 2 (2.csv)",
    ]


def read_in_parts(*inputs):
    read, pieces = cut(Inputs(inputs, True, True))
    return [table for _, own in pieces.groupby("part") for table in read(own)]


TEXTS = pd.DataFrame({"text": [f"text {row}" for row in range(10)]})
NAMED = {
    "counted": TEXTS,
    "counted in a column": TEXTS.set_axis(list(range(10))),
    "filtered": TEXTS.drop(6),
    "cut": TEXTS[3:],
    "every other": TEXTS[::2],
    "shuffled": TEXTS[::-1].sample(frac=1, random_state=0),
    "two swapped": TEXTS.set_axis([0, 1, 2, 3, 4, 5, 6, 8, 7, 9]),
    "by intervals": TEXTS.set_axis(pd.interval_range(0, 10)),
    "beside binary ids": TEXTS.assign(trace_id=[bytes([200 + row]) for row in range(10)]),
    "by a loose heading": TEXTS.assign(**{"Ticket  ID ": range(100, 110)}),
    "by a range of tickets": TEXTS.rename_axis("ticket_id").assign(user_id=range(50, 60)),
    "by a named range": TEXTS.rename_axis("id"),
    "by ticket": TEXTS.assign(ticket_id=range(100, 110)),
    "with a repeating user": TEXTS.assign(user_id=[7, 7, 8, 9, 1, 2, 3, 4, 5, 6]),
    "with empty ids": TEXTS.assign(id=[None, *"abc", None, *"defgh"]),
    "by long numbers": TEXTS.assign(id=pd.Series([None, *range(2**60, 2**60 + 9)], dtype=object)),
}


@pytest.mark.parametrize("named", NAMED)
def test_parts_name_their_rows_as_the_whole_file_does(tmp_path, monkeypatch, named):
    monkeypatch.setattr(reading, "TEXTS", 4)
    NAMED[named].to_parquet(file := tmp_path / "a.parquet", row_group_size=3)
    names = [name for table in read_in_parts(file) for name in table.names]
    assert names == list(read_samples(file, Reading()).names)


def test_files_are_read_as_one_process_reads_them(tmp_path):
    photos = colour_folders(tmp_path / "photos", 1)
    pd.DataFrame({"path": ["red/00.png"]}).to_parquet(listed := photos / "list.parquet")
    assert [table.pictures for table in read_in_parts(listed)] == [[photos / "red/00.png"]]

    TEXTS.to_parquet(tmp_path / "blob")
    (link := tmp_path / "link.parquet").symlink_to("blob")
    assert [table.texts for table in read_in_parts(link)] == [list(TEXTS["text"])]

    for name in ("a.txt", "b.md"):
        (tmp_path / name).write_text("two\nlines")
    (table,) = read_in_parts(tmp_path / "a.txt", tmp_path / "b.md")
    assert table.texts == ["two lines"] * 2


@pytest.mark.parametrize(
    ("names", "kind", "taken"),
    [
        (["_DSC1.JPG", "a/b.png", "a/.c.png", "notes.txt", "x.parquet"], "pictures", 2),
        (["a.parquet", "day=1/b.parquet", "_SUCCESS", "_temporary/c.parquet"], "tables", 2),
        (["a.parquet", "extra.csv", "_2024.parquet", "_old/b.parquet", "README.md"], "tables", 4),
        (["tickets.csv", "README.md", "LICENSE.txt"], "tables", 1),
        (["license_1.png", "license_2.png", "labels.csv"], "pictures", 2),
        (["a.png", "a.json", "b.png", "b.json", "labels.csv"], "pictures", 2),
        (["a.txt", "b.md", "index.csv"], "documents", 2),
        (["a.csv", "b.jsonl", "out/part-000000.parquet"], "tables", 2),
        (["a.xlsx", "b.xlsm", "c.ndjson", "settings.yaml"], "tables", 3),
        (["a.txt", "old/part-000000.parquet", "old/_zslray/plan"], "documents", 1),
    ],
)
def test_a_folder_gives_files_of_one_kind(tmp_path, names, kind, taken):
    touch(tmp_path, *names)
    found = Inputs([tmp_path, tmp_path], True, True, Folder.at(tmp_path / "out")).files()
    assert (found[0], len(found[1])) == (kind, taken)


@pytest.mark.parametrize(
    "names", ["notes.txt tickets.csv", "a.md b.md c.parquet", "logo.png a.parquet b.parquet"]
)
def test_a_folder_whose_samples_may_be_either_kind_is_refused(tmp_path, names):
    with pytest.raises(InputError, match=r"hold tables, such as .*, and \w+, such as"):
        Inputs(touch(tmp_path, *names.split()), True, True).files()


def test_a_link_that_leads_nowhere_is_refused(tmp_path):
    (touch(tmp_path, "a.png") / "b.png").symlink_to("unmounted/b.png")
    with pytest.raises(InputError, match=r"b\.png is a link that leads nowhere"):
        Inputs(tmp_path, True, False).files()


def test_inputs_of_two_kinds_are_refused(tmp_path):
    touch(tmp_path, "a/1.png", "a/2.png", "b/1.parquet")
    with pytest.raises(InputError, match="b holds no pictures"):
        Inputs([tmp_path / "a", tmp_path / "b"], True, False).files()


@pytest.mark.parametrize("pictures", [True, False])
def test_a_damaged_parquet_file_is_named(tmp_path, pictures):
    with pytest.raises(InputError, match=r"1\.parquet can't be read as Parquet"):
        cut(Inputs(touch(tmp_path, "1.parquet"), pictures, False))


def test_only_what_one_process_cannot_read_needs_workers(tmp_path):
    touch(tmp_path, "a/1.parquet", "a/_SUCCESS", "b/1.parquet", "b/1.png")
    one = tmp_path / "a" / "1.parquet"
    assert all(map(bulk.needs_workers, [tmp_path / "a", [one, one], "s3://bucket/key"]))
    assert not any(map(bulk.needs_workers, [tmp_path / "b", one, ["a text"], "x" * 5000, None]))
    texts = [["s3:// links fail"], ["s3://b/a.pdf is gone"], ["s3://b/a.pdf", "Hi"], ["~5 days"]]
    assert not any(map(bulk.needs_workers, [*texts, ["x" * 5000 + ".parquet"]]))


def test_a_folder_is_finished_only_by_the_job_that_began_it(workspace, tmp_path):
    for method in ("eszsl", "prototypes"):
        finished_run(workspace, method)
    model, other = map(zslray.load_model, ("eszsl", "prototypes"))
    folder, output = texts_in(tmp_path / "in", [3]), Output(Folder.at(tmp_path / "out"))

    def plan():
        read = reading.PartReader(Inputs(folder, False, True), Reading())
        return output.plan(read, read.inputs.files()[1], output.check(model, "all", {"top": 1}))

    plan()
    assert output.check(other, "all", {"top": 2}), "no part is written yet"
    touch(tmp_path, "out/part-000000.parquet")
    with pytest.raises(InputError, match=r"part-000000\.parquet is damaged"):
        output.written(1)
    with pytest.raises(InputError, match="another model"):
        output.check(other, "all", {"top": 1})
    taught = model.with_examples(zslray.load_data("digit-sets").pooled[:1], model.classes()[1:2])
    with pytest.raises(InputError, match="other examples"):
        output.check(taught, "all", {"top": 1})
    with pytest.raises(InputError, match="other top"):
        output.check(model, "all", {"top": 2})
    (folder / "+.parquet").write_bytes((folder / "0.parquet").read_bytes())
    assert [name[-9:] for name in plan().sort_values("part")["name"]] == ["0.parquet", "+.parquet"]
    texts_in(folder, [4])
    with pytest.raises(InputError, match=r"0\.parquet has changed"):
        plan()
    with pytest.raises(InputError, match="holds other files"):
        Output(Folder.at(folder)).begun()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["s3://key:secret@bucket/a"], "--out FOLDER/"),
        (["a.csv", "--gpus", "1"], "--out FOLDER/"),
        (["nowhere", "--out", "out/"], "nowhere does not exist"),
        (["no://key:secret@bucket/a", "--out", "out/"], "can't open the no:// URI"),
    ],
)
def test_a_mistake_is_refused_before_ray_starts(workspace, cli, arguments, message):
    finished_run(workspace)
    printed = cli("predict", "eszsl", *arguments)
    assert (printed.status, message in printed.err, "secret" in printed.err) == (2, True, False)


@pytest.fixture
def rows(workspace):
    finished_run(workspace, "prototypes")
    table = pd.DataFrame(np.asarray(open_dataset(workspace, "digit-sets").pooled[:600]))
    return table.add_prefix("f").assign(id=[f"s{row:03}" for row in range(len(table))])


@pytest.mark.slow
def test_workers_answer_as_one_process_does(private_ray, rows, tmp_path, cli):
    rows.loc[[7, 500], "f3"] = np.nan
    (folder := tmp_path / "in").mkdir()
    rows[:1].to_parquet(folder / "a.parquet")
    rows[1:400].to_parquet(folder / "b.parquet", row_group_size=150)
    arguments = ("predict", "prototypes", folder, "--top", 2, "--reject", 0.1, "--json")
    assert cli(*arguments, "--out", f"{tmp_path}/out/").json["skipped"] == 1
    first = (tmp_path / "out" / "part-000000.parquet").stat()

    rows[400:].to_parquet(folder / "c.parquet")
    printed = cli(*arguments, "--out", f"{tmp_path}/out/")
    assert (printed.json["samples"], printed.json["skipped"]) == (600, 2)
    assert "2 of 600 samples are empty or can't be read, such as s500" in printed.err
    assert (tmp_path / "out" / "part-000000.parquet").stat().st_mtime_ns == first.st_mtime_ns
    expected = zslray.predict("prototypes", rows, top=2, reject=0.1, skip_bad=True)
    found = pd.read_parquet(tmp_path / "out")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)
    assert zslray.count("prototypes", folder)["count"].sum() == 598
    pd.testing.assert_frame_equal(
        zslray.count("prototypes", folder / "c.parquet", gpus=0),
        zslray.count("prototypes", folder / "c.parquet", skip_bad=True),
    )


@pytest.mark.slow
def test_workers_count_groups_and_rejects_as_one_process_does(private_ray, rows, tmp_path):
    rows["site"] = np.resize(["north", "south", "west"], len(rows))
    (folder := tmp_path / "in").mkdir()
    rows[:250].to_parquet(folder / "a.parquet")
    rows[250:].to_csv(tmp_path / "b.csv", index=False)
    found = zslray.count(
        "prototypes", [folder / "a.parquet", tmp_path / "b.csv"], gpus=0, by="site", reject=0.2
    )
    assert found["count"][found["class"] == "(none)"].min() > 0
    pd.testing.assert_frame_equal(found, zslray.count("prototypes", rows, by="site", reject=0.2))


@pytest.mark.slow
def test_listed_pictures_are_shared_out_and_one_out_of_reach_ends_the_job(
    private_ray, workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("ZSLRAY_ENCODERS", "1")
    pictures = colours(workspace, tmp_path).image_paths
    finished_run(workspace, data="colours")
    late, listed, out = tmp_path / "late.png", tmp_path / "paths.csv", tmp_path / "out"
    paths = [*np.resize(pictures, 598), "", late]
    pd.DataFrame({"id": [f"s{row}" for row in range(600)], "path": paths}).to_csv(
        listed, index=False
    )
    with pytest.raises(InputError, match=r"can't open .*late\.png"):
        zslray.predict("eszsl", listed, out=f"{out}/")
    kept = {file: file.stat().st_mtime_ns for file in out.glob("part-*")}
    assert (len(kept), (out / "_SUCCESS").exists()) == (2, False)

    shutil.copy(pictures[0], late)
    files = zslray.predict("eszsl", listed, out=f"{out}/")
    assert (list(files["samples"]), list(files["skipped"])) == ([256, 256, 88], [0, 0, 1])
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    expected = zslray.predict("eszsl", listed, skip_bad=True)
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected, check_dtype=False, atol=0.02)


def test_a_worker_encodes_its_own_part_however_large(workspace, tmp_path, monkeypatch):
    colours(workspace, tmp_path)
    finished_run(workspace, data="colours")
    monkeypatch.setattr("zslray.workflows.inputs.FOR_RAY", 1)
    monkeypatch.setattr("zslray.runtime.data_jobs.map_on_ray", None)
    read, pieces = cut(Inputs(tmp_path / "images", True, False))
    classifier = PartClassifier(zslray.load_model("eszsl"), Reading(), "all", None)
    _, totals = classifier.count(0, read(pieces))
    assert (totals.samples, totals.skipped) == (42, 0)


@pytest.mark.slow
def test_a_killed_job_is_finished_by_the_same_command(rows, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for file in range(60):
        rows.drop(columns="id")[:200].to_csv(folder / f"{file}.csv", index=False)
    arguments = ("predict", "prototypes", folder, "--out", f"{tmp_path}/out/", "--json")
    with command(*arguments) as killed:
        killed.until(lambda: list(tmp_path.glob("out/part-*")))
    assert not (tmp_path / "out" / "_SUCCESS").exists()
    with command(*arguments) as again:
        assert again.result()["samples"] == 60 * 200
        assert "of 60 parts are done already" in again.err
    assert sorted(pd.read_parquet(tmp_path / "out")["sample"]) == sorted(
        f"{folder}/{file}.csv:{row + 1}" for file in range(60) for row in range(200)
    )


@pytest.mark.slow
def test_pictures_in_an_object_store_are_labelled(private_ray, mlflow_db, tmp_path, caplog):
    pytest.importorskip("transformers")
    photos = touch(colour_folders(tmp_path / "photos", 10), "broken.png")
    options = {"backbone": tiny_image_text_model(tmp_path / "model"), "sample": 12}
    (tmp_path / "s3").mkdir()
    with s3_server(tmp_path / "s3") as uri:
        pictures, out = uri.replace("/zslray", "/photos"), uri.replace("/zslray", "/out")
        store = Folder.at(pictures).filesystem
        fs.copy_files(str(photos), "bucket/photos", destination_filesystem=store)
        result = zslray.label(pictures, list(COLOURS), out=out.replace("?", "/?"), **options)
        again = zslray.label(pictures, list(COLOURS), out=out.replace("?", "/?"), **options)
        found = pd.read_parquet("bucket/out", filesystem=store)
    assert (len(result.predictions), again.name) == (12, result.name)
    expected = zslray.predict(result.name, photos, skip_bad=True)
    expected["sample"] = expected["sample"].str.replace(str(tmp_path), "s3://bucket")
    found, expected = (t.sort_values("sample", ignore_index=True) for t in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=0.02)
    assert "s3cr3t" not in caplog.text + result.sheet.read_text()


@pytest.mark.slow
def test_texts_are_labelled_from_a_sample_of_all_files(private_ray, mlflow_db, tmp_path):
    pytest.importorskip("transformers")
    folder, encoder = texts_in(tmp_path / "in", [3000, 6000]), tiny_text_encoder(tmp_path / "model")
    result = zslray.label(folder, ["ox", "hen"], backbone=encoder, out=f"{tmp_path}/o/", sample=300)
    drawn = result.predictions["sample"]
    assert (drawn.nunique(), 70 < drawn.str.contains("0.parquet").sum() < 130) == (300, True)
    found = pd.read_parquet(tmp_path / "o").set_index("sample")
    assert (len(found), found.index.is_unique) == (9000, True)
    np.testing.assert_allclose(
        found["probability"][drawn], result.predictions["probability"], atol=1e-3
    )
