import re

import numpy as np
import torch

from zslray.calibration.counts import Counts
from zslray.calibration.scored_pool import ScoredPool
from zslray.data.samples import SampleTable, counted
from zslray.labelling.contact_sheet import contact_sheet
from zslray.methods.assignments import Assignments


class Counted(ScoredPool):
    def counts(self):
        return Counts(*np.array([[13, 4, 0, 2], [0] * 4, [15] * 4, [1] * 4]))


def test_each_class_shows_its_ends_and_the_rejected_stand_apart():
    best, chances = torch.tensor([0] * 14 + [1] * 5), 0.5 + torch.arange(19) / 40
    assigned = Assignments(
        torch.stack([best, best + 1], 1), torch.stack([chances, 1 - chances], 1), 3
    )
    classes, answers = ("big", "small", "<i>", "(none)"), np.r_[0, np.full(18, -1)]
    labelling = Counted(None, "all", classes, assigned, np.arange(19) / 20, answers, 0.18)
    samples = SampleTable("a & b", counted(19), texts=[f"text {row}" for row in range(19)])
    page = contact_sheet("mine", labelling, samples, ["A <note>."])

    groups = [re.findall(r"text (\d+)", part) for part in page.split("<h3>")[1:]]
    assert [list(map(int, rows)) for rows in groups] == [
        [0, 13, 12, 11, 10, 9],
        [1, 2, 3, 4, 5, 6],
        [16, 15, 14],
        [17, 18],
    ]
    assert re.findall(r'"count">(\d+)', page) == ["13", "4", "2"]
    assert re.findall('"name">(.*?)<', page) == ["big", "small", "None of these"]
    wanted = ("a &amp; b", "next: &lt;i&gt;", "A &lt;note&gt;.", "✓ answered", "zslray review mine")
    assert all(text in page for text in wanted)
