"""Every figure stays legible with 717 classes whose long names would be bad mathtext."""

import shutil
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from zslray.reports.accuracy import accuracy_chart, accuracy_table, confusion_chart, confusion_table
from zslray.reports.attention import attention_chart, composition_chart, explanation_chart
from zslray.reports.canvas import label, png_of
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


def drawn_from(chart, **arrays):
    schema = SimpleNamespace(classes=NAMES, attributes=NAMES, seen_count=645)
    return chart({name: np.array(array) for name, array in arrays.items()}, schema)


FIGURES = {
    "accuracy": lambda: accuracy_chart(accuracy_table(NAMES, 645, LABELS, GUESSES, GUESSES)),
    "accuracy, all seen": lambda: accuracy_chart(accuracy_table(NAMES, 717, *[LABELS] * 3)),
    "confusion": lambda: confusion_chart(confusion_table(NAMES, LABELS, GUESSES), NAMES, ""),
    "confusion, named": lambda: confusion_chart(
        confusion_table(NAMES, LABELS[:150], LABELS[:150]), NAMES[:50], ""
    ),
    "prior": lambda: prior_chart(prior_table(*SHARES)),
    "prior, no truth": lambda: prior_chart(prior_table(SHARES[0], None)),
    "generated": lambda: drawn_from(
        generated_chart,
        real=POINTS[:0],
        real_labels=LABELS[:0],
        features=POINTS,
        labels=LABELS[:30],
    ),
    "pretuning": lambda: drawn_from(
        pretuning_chart, before=POINTS, after=POINTS * 0, labels=LABELS[:30]
    ),
    "attention": lambda: drawn_from(
        attention_chart, classes=[0], attributes=[[0, 1]], present=[[1, 0]], maps=MAPS[None, :2, :5]
    ),
    "composition": lambda: drawn_from(
        composition_chart,
        target=0,
        classes=range(50),
        weights=MAPS[:50, 0],
        donors=GUESSES[:717] % 3,
        strength=MAPS[:, 0],
        images=IMAGES,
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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_fonts", [True, False])
def test_no_name_is_drawn_as_boxes(monkeypatch, has_fonts):
    """matplotlib warns of each character that it draws as a box."""
    if not has_fonts:
        monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    # Each case has characters of its own, since a character's font is looked for only once.
    names = ["猫", "बिल्ली", "cat"] if has_fonts else ["狗", "ঘ", "dog"]
    figure = prior_chart(prior_table(dict(zip(names, [3, 2, 1], strict=True)), None))
    png_of(figure)
    FigureCanvasAgg(figure).draw()
    drawn = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    if has_fonts and not (shutil.which("fc-list") and all(map(installed, ["zh", "hi"]))):
        pytest.skip("make test-all installs Chinese and Hindi fonts")
    assert drawn == (names if has_fonts else ["U+72D7", "U+0998", "dog"])


def installed(language):
    return subprocess.check_output(["fc-list", f":lang={language}"])
