"""The days and months that `count --by` counts apart."""

import pandas as pd
import pytest
from PIL import ExifTags, Image

from zslray import InputError
from zslray.readers.reading import Reading
from zslray.readers.samples.reader import read_samples
from zslray.workflows.count_by import groups_of


def groups(given, by):
    found = groups_of(read_samples(given, Reading()), [by])
    return {key: rows.tolist() for (key,), rows in found.items()}


def table(**columns):
    return pd.DataFrame({"text": ["a", "b", "c"], **columns})


@pytest.mark.parametrize(
    "dates",
    [
        pd.to_datetime(["2024-03-02 23:30", "2024-04-30 01:00", None]),
        ["2024-03-02T23:30:00-05:00", "2024-04-30T01:00:00Z", "NA"],
        ["2.3.2024", "30.4.2024", ""],
        ["3/2/2024 11:30 PM", "4/30/2024 1:00 AM", ""],
        ["02/03/24", "30/04/24", ""],
        ["2 Mar 2024", "30 Apr 2024", ""],
    ],
)
def test_a_tables_one_column_of_dates_gives_days_and_months(dates):
    assert groups(table(sent=dates), "month") == {"2024-03": [0], "2024-04": [1], "(unknown)": [2]}
    assert list(groups(table(sent=dates), "day"))[1:] == ["2024-03-02", "2024-04-30"]


def test_dates_that_can_be_read_in_two_ways_are_refused():
    with pytest.raises(InputError, match=r"'sent'.*day or the month"):
        groups(table(sent=["1/2/2024", "3/4/2024", ""]), "month")
    with pytest.raises(InputError, match="'sent' and 'closed'"):
        groups(table(sent="2024-03-02", closed="2024-04-02"), "month")


def test_a_photo_is_of_the_day_that_it_was_taken_and_not_edited(tmp_path):
    exif, tags = Image.Exif(), ExifTags.Base
    exif[tags.DateTime] = "2023:11:02 18:00:00"
    unset, taken = "0000:00:00 00:00:00", "2023:05:14 09:30:00"
    exif[ExifTags.IFD.Exif] = {tags.DateTimeOriginal: unset, tags.DateTimeDigitized: taken}
    Image.new("RGB", (4, 4)).save(tmp_path / "1.jpg", exif=exif)
    assert groups(tmp_path, "day") == {"2023-05-14": [0]}
