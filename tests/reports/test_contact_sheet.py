import re

import pandas as pd

from zslray.reports.contact_sheet import contact_sheet


def test_each_class_shows_its_ends_and_the_rejected_stand_apart():
    classes = ["big"] * 14 + ["small"] * 3 + ["(none)"] * 2
    texts = [f"text {row}" for row in range(19)]
    best = pd.DataFrame({"sample": list(map(str, range(19))), "class": classes})
    best["novelty"] = best["probability"] = best.index / 20
    counts = pd.DataFrame({"class": ["big", "small", "<i>"], "count": [13, 4, 0]})
    page = contact_sheet("a & b", best, counts.assign(low=0, high=15), texts, ["A <note>."])

    groups = [re.findall(r"text (\d+)", part) for part in page.split("<h3>")[1:]]
    assert [list(map(int, rows)) for rows in groups] == [
        [13, 12, 11, 10, 9],
        [4, 3, 2, 1, 0],
        [16, 15],
        [14],
        [18, 17],
    ]
    assert re.findall(r'"count">(\d+)', page) == ["13", "4", "2"]
    assert re.findall("<h2>(.*?)</h2>", page) == ["big", "small", "Rejected", "Not found"]
    assert all(text in page for text in ("a &amp; b", "&lt;i&gt;", "A &lt;note&gt;."))
