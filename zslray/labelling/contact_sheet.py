"""A labelled folder on one self-contained page, to send to someone."""

from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from html import escape

import numpy as np

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.samples import ImageFile, SampleTable
from zslray.errors import InputError
from zslray.labelling import cards
from zslray.reports.counts import count_table

MARK = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="zslray label">'
"""How a sheet starts, and so how it is told from a page of the user's own."""
SHOWN = 6
"""Each class's surest samples, and as many of its least sure."""
MOST_CLASSES = 200
MOST_NAMED = 500
SIDE = 200
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { max-width: 66rem; margin: 1.5rem auto; padding: 0 1rem }
section { border-top: 1px solid var(--line); margin-top: 1rem; padding-top: .8rem }
h2.tally { max-width: 26rem }
h3 { font-size: 12px; font-weight: 500; color: var(--dim); margin: .6rem 0 .3rem }
"""


def contact_sheet(run: str, scored: ScoredPool, samples: SampleTable, notes: Sequence[str]) -> str:
    title, pictures = samples.title, samples.pictures
    counts = count_table(scored.classes, scored.counts())
    given = {scored.classes[label]: int(label) for label in np.unique(scored.chosen)}
    present = counts[counts["class"].isin(given)]
    ends = {name: _ends(scored, given[name]) for name in present["class"][:MOST_CLASSES]}
    rows = [row for parts in ends.values() for part in parts.values() for row in part if pictures]
    with ThreadPoolExecutor() as pool:
        sources = dict(zip(rows, pool.map(_inline, [pictures[row] for row in rows]), strict=True))

    lines = [
        MARK,
        '<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{cards.STYLE}{STYLE}</style>",
        f"<h1>{escape(title)}</h1>",
        f"<p>{len(samples):,} samples, in {len(given):,} of {len(counts):,} classes. Below each "
        "count is the range in which the true number should lie, nine times in ten.</p>",
        f"<p>{cards.LEGEND}</p>",
        f"<p>To see every sample and correct any, run <b>zslray review {escape(run)}</b></p>",
        *(f"<p>{escape(note)}</p>" for note in notes),
    ]
    for name, bar in cards.count_bars(present[:MOST_CLASSES], scored).items():
        lines.append(f'<section><h2 class="tally">{bar}</h2>')
        for heading, part in ends[name].items():
            drawn = "".join(cards.card(scored, samples, row, sources.get(row)) for row in part)
            lines += [f'<h3>{heading}</h3><div class="cards">{drawn}</div>'] * bool(part)
        lines.append("</section>")
    others = present[MOST_CLASSES:]
    lines += _listed(
        "Smaller classes", list(map("{} ({})".format, others["class"], others["count"]))
    )
    lines += _listed("Not found", [name for name in counts["class"] if name not in given])
    return "\n".join([*lines, "</html>\n"])


def _ends(scored: ScoredPool, label: int) -> dict[str, list[int]]:
    """The surest samples, and the least sure. None is in both."""
    rows = cards.by_doubt(scored, label)
    if len(rows) <= SHOWN:
        return {"All of them": rows[::-1]}
    return {"The surest": rows[::-1][:SHOWN], "The least sure": rows[:-SHOWN][:SHOWN]}


def _listed(heading: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    text = escape(" · ".join(names[:MOST_NAMED]) + more)
    return [f"<section><h2>{heading}</h2><p>{text}</p></section>"] if names else []


def _inline(picture: ImageFile) -> str | None:
    try:
        return f"data:image/jpeg;base64,{b64encode(cards.jpeg(picture, SIDE)).decode()}"
    except InputError:
        return None
