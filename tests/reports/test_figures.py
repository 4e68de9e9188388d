"""Every figure stays legible with 717 classes whose long names would be bad mathtext."""

from itertools import pairwise

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from zslray.reports.accuracy import accuracy_chart, accuracy_table, confusion_chart, confusion_table
from zslray.reports.attention import attention_chart, composition_chart, explanation_chart
from zslray.reports.canvas import label
from zslray.reports.embeddings import generated_chart, pretuning_chart
from zslray.reports.priors import prior_chart, prior_table

NAMES = [f"$\\no^$ {'a_very_long_name_' * 9}{number}" for number in range(717)]
random = np.random.default_rng(0)
LABELS = np.arange(717).repeat(3)
GUESSES = random.permutation(LABELS)
SHARES = [dict(zip(NAMES, random.dirichlet(np.ones(717)), strict=True)) for _ in range(2)]
POINTS = random.normal(size=(30, 8))
MAPS = random.dirichlet(np.ones(9), 717)
IMAGES = random.integers(0, 255, (50, 8, 8, 3), np.uint8)

FIGURES = {
    "accuracy": lambda: accuracy_chart(accuracy_table(NAMES, 645, LABELS, GUESSES, GUESSES)),
    "accuracy, all seen": lambda: accuracy_chart(accuracy_table(NAMES, 717, *[LABELS] * 3)),
    "confusion": lambda: confusion_chart(confusion_table(NAMES, LABELS, GUESSES), NAMES, ""),
    "confusion, named": lambda: confusion_chart(
        confusion_table(NAMES, LABELS[:150], LABELS[:150]), NAMES[:50], ""
    ),
    "prior": lambda: prior_chart(prior_table(*SHARES)),
    "prior, no truth": lambda: prior_chart(prior_table(SHARES[0], None)),
    "generated": lambda: generated_chart(POINTS[:0], LABELS[:0], POINTS, LABELS[:30], NAMES),
    "pretuning": lambda: pretuning_chart(POINTS, POINTS * 0, LABELS[:30], NAMES),
    "attention": lambda: attention_chart(
        NAMES[:1], [NAMES[:2]], np.array([[True, False]]), MAPS[None, :2, :5], None
    ),
    "composition": lambda: composition_chart(
        NAMES[0], NAMES[:50], MAPS[:50, 0], NAMES, GUESSES[:717] % 3, MAPS[:, 0], IMAGES
    ),
    "explanation": lambda: explanation_chart(*NAMES[:2], NAMES, MAPS[:, 0], MAPS, IMAGES[0]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FIGURES)
def test_nothing_is_cut_off_and_no_rows_overlap(name):
    figure = FIGURES[name]()
    FigureCanvasAgg(figure).draw()
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.padded(0.02).contains(*drawn.min)
    assert figure.bbox_inches.padded(0.02).contains(*drawn.max)
    for axes in figure.axes:
        rows = [text.get_window_extent() for text in axes.get_yticklabels() if text.get_text()]
        assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in pairwise(rows))


def test_a_long_name_keeps_both_ends():
    assert label("start" + "x" * 99 + "end", 11) == "start…xxend"
