import errno
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from zslray.errors import InputError
from zslray.reports.tables import csv_text, write_table

NAMES = ["=cmd", "+a", "-b", "@c", "\t=d", "-1+2", "-1", "a=b", "NA"]


def test_csv_holds_no_formula():
    lines = csv_text(pd.DataFrame({"=head": NAMES, "value": -0.5})).splitlines()
    expected = ["'=head", "'=cmd", "'+a", "'-b", "'@c", "'\t=d", "'-1+2", "-1", "a=b", "NA"]
    assert [line.split(",")[0] for line in lines] == expected
    assert lines[1].endswith(",-0.5")


def test_parquet_keeps_names_exactly(tmp_path):
    write_table(pd.DataFrame({"class": NAMES}), tmp_path / "new" / "t.parquet")
    assert pd.read_parquet(tmp_path / "new" / "t.parquet")["class"].tolist() == NAMES


def test_a_workbook_keeps_text_as_text(tmp_path):
    names = [*NAMES, "007", "1e5", "#N/A", "2024-01-02"]
    write_table(pd.DataFrame({"class": names, "n": 0.5}), tmp_path / "t.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active)[1:]
    assert [(a.value, a.data_type, b.value) for a, b in rows] == [(n, "s", 0.5) for n in names]


def test_a_workbook_refuses_what_it_would_cut(tmp_path):
    for table in (pd.DataFrame({"n": range(2**20)}), pd.DataFrame({"a": ["x" * 2**15]})):
        with pytest.raises(InputError, match="parquet"):
            write_table(table, tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, name):
    def fill(path, content):
        with path.open("wb") as file:
            file.write(content[:3])
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_text("corrected")
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OSError, match="is full"):
        write_table(pd.DataFrame({"class": NAMES}), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["corrected"]


def test_a_replaced_file_keeps_its_link_and_its_mode(tmp_path):
    (real := tmp_path / "real.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    write_table(pd.DataFrame({"a": [1]}), link)
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a\n1\n", 0o600)
