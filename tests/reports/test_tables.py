import pandas as pd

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
