"""Samples and counts as HTML, for the contact sheet and the review's page alike."""

from html import escape
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.samples import NONE, ImageFile, SampleTable
from zslray.encoders.pixels import Preprocessor

STYLE = files("zslray.labelling").joinpath("cards.css").read_text("utf-8")
DOUBT = 0.7
NONE_TITLE = "None of these"
LEGEND = (
    f'<b>95%</b> is the model\'s probability, in <b class="doubt">red</b> below {DOUBT:.0%}. '
    '"next" is its second choice. <b class="person">✓</b> marks a person\'s answer.'
)


def card(
    scored: ScoredPool, samples: SampleTable, row: int, source: str | None, words: int = 240
) -> str:
    """One of the `samples`, with its picture at `source`, or so many characters of its text."""
    name, place = samples.names[row], ""
    if source is not None:
        file = samples.pictures[row]
        path = Path(name) if isinstance(file, bytes) else Path(file).absolute()
        view = f'<img alt="{escape(path.name)}" loading="lazy" src="{escape(source)}">'
        place = str(Path(path.parent.name, path.name))
    elif samples.texts:
        text = samples.texts[row]
        view = f"<blockquote>{escape(text[:words])}{'…' * (len(text) > words)}</blockquote>"
    else:
        view = '<blockquote class="absent">This sample\'s picture or text is not here.</blockquote>'
    caption = (
        f"<figcaption>{_verdict(scored, row)}<span>{escape(place or name)}</span></figcaption>"
    )
    return f'<figure data-row="{row}" title="{escape(name)}">{view}{caption}</figure>'


def _verdict(scored: ScoredPool, row: int) -> str:
    if scored.answers[row] >= 0:
        return '<span><b class="person">✓ answered</b></span>'
    chance, best = scored.chances[row], scored.assigned.classes[row].tolist()
    mark = f'<b class="{"doubt" * int(chance < DOUBT)}">{chance:.0%}</b>'
    mark = '<b class="doubt">strange</b>' if scored.rejected[row] else mark
    others = [label for label in best if label != scored.chosen[row]]
    second = f" next: {escape(scored.classes[others[0]])}" if others else ""
    return f"<span>{mark}{second}</span>"


def count_bars(counts: pd.DataFrame, scored: ScoredPool) -> dict[str, str]:
    """By class, from the pool's `count_table`."""
    rows, largest = counts[["class", "count", "low", "high"]].to_numpy(), counts["count"].max()
    bars = {}
    for name, count, low, high in rows:
        # How many were rejected is no estimate of how many fit no class.
        is_rejected = name == NONE and low == high and scored.rejected.any()
        spread = "set aside" if is_rejected else f"{low:,} to {high:,}"
        bars[name] = _bar(NONE_TITLE if name == NONE else name, count, spread, largest)
    return bars


def _bar(title: str, count: int, spread: str, largest: int) -> str:
    return (
        f'<span class="name">{escape(title)}</span> <span class="count">{count:,}</span> '
        f'<span class="spread">{spread}</span>'
        f'<meter max="{max(1, largest)}" value="{count}"></meter>'
    )


def by_doubt(scored: ScoredPool, label: int) -> list[int]:
    """A class's rows, the least sure first, and the answered ones last."""
    rows = np.flatnonzero(scored.chosen == label)
    keys = (-scored.novelty[rows], scored.chances[rows], scored.answers[rows] >= 0)
    ordered: list[int] = rows[np.lexsort(keys)].tolist()
    return ordered


def jpeg(file: ImageFile, side: int) -> bytes:
    """The whole picture, upright, within a square."""
    picture = Preprocessor(side, side).whole(file)
    picture.thumbnail((side, side))
    picture.save(content := BytesIO(), "JPEG", quality=82)
    return content.getvalue()
