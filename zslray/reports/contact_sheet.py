"""A labelled folder on one self-contained page, to see at a glance what went wrong."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from html import escape
from io import BytesIO
from pathlib import Path

import pandas as pd
from PIL import Image

from zslray.data.encoders.pixels import Preprocessor
from zslray.data.samples.examples import NONE
from zslray.errors import InputError

MARK = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="zslray label">'
"""How a sheet starts, and so how it is told from a page of the user's own."""
SHOWN = 5
"""Each class's surest samples, and as many of its least sure."""
MOST_CLASSES = 200
MOST_REJECTED = 60
MOST_NAMED = 500
SIDE = 128
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff;
  max-width: 76rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; margin: 0 }
h2 { font-size: 1.05rem; margin: 0 }
h1, h2, p, blockquote { overflow-wrap: anywhere }
p, h3, figcaption { color: #565e68 }
p { margin: .2rem 0 }
h3 { font-size: 12px; font-weight: 500; margin: 0 0 .2rem }
section { display: flex; flex-wrap: wrap; gap: .5rem 1.2rem; border-top: 1px solid #d5d9de;
  margin-top: .6rem; padding-top: .6rem }
footer { font-size: 13px; margin-top: 1.5rem }
header { flex: 0 0 11rem }
section > div { flex: 1 1 24rem; min-width: 0 }
.count { font-size: 1.5rem; font-weight: 600; color: #1c2127 }
.bar { height: 5px; border-radius: 3px; background: #2f6fb3 }
.samples { display: grid; grid-template-columns: repeat(5, minmax(0, 1fr)); gap: .3rem }
.rejected div.samples { grid-template-columns: repeat(auto-fill, minmax(5.5rem, 1fr)) }
section div.samples:has(blockquote) { grid-template-columns: minmax(0, 1fr) }
figure, blockquote { margin: 0 }
img { display: block; width: 100%; aspect-ratio: 1; border-radius: 4px }
blockquote { font-size: 13px; background: #f2f5f8; border-radius: 4px; padding: .2rem .4rem }
figcaption { font-size: 11px; overflow-wrap: anywhere }
figcaption b { color: #1c2127 }
figcaption b.doubt { color: #b3401a }
"""


def contact_sheet(
    title: str,
    best: pd.DataFrame,
    counts: pd.DataFrame,
    samples: Sequence[Path | bytes | str],
    notes: Sequence[str],
) -> str:
    """`best` has the first-ranked prediction for each of the `samples`: image files, or texts."""
    best = best.reset_index(drop=True)
    rejected = best[best["class"] == NONE] if "novelty" in best else best[:0]
    given = dict(list(best.drop(rejected.index).groupby("class", sort=False)))
    present = counts[counts["class"].isin(given)]
    ends = {name: _ends(given[name]) for name in present["class"][:MOST_CLASSES]}
    strangest = rejected.nlargest(MOST_REJECTED, "novelty") if len(rejected) else rejected
    rows = [row for pair in (*ends.values(), [strangest]) for part in pair for row in part.index]
    with ThreadPoolExecutor() as pool:
        views = dict(zip(rows, pool.map(_view, [samples[row] for row in rows]), strict=True))

    def group(heading: str, part: pd.DataFrame, score: Callable[[int], str]) -> Iterator[str]:
        yield f'<div><h3>{heading * bool(len(part))}</h3><div class="samples">'
        for row, name in part["sample"].items():
            short = samples[row].name if isinstance(samples[row], Path) else name
            caption = f"<figcaption>{score(row)} {escape(short)}</figcaption>"
            yield f'<figure title="{escape(name)}">{views[row]}{caption}</figure>'
        yield "</div></div>"

    def chance(row: int) -> str:
        probability = best["probability"][row]
        return ('<b class="doubt">' if probability < 0.7 else "<b>") + f"{probability:.0%}</b>"

    lines = [MARK, '<meta charset="utf-8">']
    lines += [
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>",
        f"<p>{len(best):,} samples, in {len(given):,} of {len(counts):,} classes. Each count is "
        "an estimate, with its 90% interval.</p>",
    ]
    largest = max(1, counts["count"].max())
    for name, count, low, high in present[["class", "count", "low", "high"]].to_numpy():
        if name not in ends:
            break
        lines += [
            f"<section><header><h2>{escape(name)}</h2>",
            f'<p><span class="count">{count:,}</span> ({low:,} to {high:,})</p>',
            f'<div class="bar" style="width: {count / largest:.1%}"></div>',
            f"<p>{len(given[name]):,} labelled so</p></header>",
            *group("Surest", ends[name][0], chance),
            *group("Least sure", ends[name][1], chance),
            "</section>",
        ]
    if len(rejected):
        lines += [
            '<section class="rejected"><header><h2>Rejected</h2>',
            f'<p><span class="count">{len(rejected):,}</span></p></header>',
            *group("The strangest first", strangest, lambda row: ""),
            "</section>",
        ]
    others = present[MOST_CLASSES:]
    lines += _listed(
        "Smaller classes", list(map("{} ({})".format, others["class"], others["count"]))
    )
    lines += _listed("Not found", [name for name in counts["class"] if name not in given])
    lines += [f"<footer><p>{escape(note)}</p></footer>" for note in notes]
    return "\n".join([*lines, "</html>\n"])


def _ends(predictions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The surest samples, and the least sure. None is in both."""
    ordered = predictions.sort_values("probability", ascending=False, kind="stable")
    surest = min(SHOWN, (len(ordered) + 1) // 2)
    return ordered[:surest], ordered[surest:][-SHOWN:]


def _listed(heading: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    text = escape(" · ".join(names[:MOST_NAMED]) + more)
    section = f"<section><header><h2>{heading}</h2></header><div><p>{text}</p></div></section>"
    return [section] if names else []


def _view(sample: Path | bytes | str) -> str:
    if isinstance(sample, str):
        words = " ".join(sample[:1000].split())
        return f"<blockquote>{escape(words[:200])}{'…' * (len(words) > 200)}</blockquote>"
    try:
        pixels = Preprocessor(SIDE, SIDE, resample=Image.Resampling.BICUBIC).load(sample)
    except InputError:
        return "<blockquote>The file has gone.</blockquote>"
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=80)
    return f'<img alt="" src="data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}">'
