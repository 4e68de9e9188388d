"""What all figures share. None needs a display, so they can be drawn in any thread."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from zslray.reports.fonts import families, legible
from zslray.storage import write_whole

# matplotlib takes a second, so it is imported only to draw.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#b8bec6"
NAME_WIDTH = 34
NAME_SIZE = 8
ROW_INCHES = 0.19


def canvas(width: float, height: float, title: str, fitted: bool = True) -> "Figure":
    """Fitting the margins to the labels doubles the time, so every run's own figures fix them."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=100, layout="constrained" if fitted else None)
    figure.suptitle(title, fontsize=12, fontweight="bold")
    return figure


@contextmanager
def borrowed_pyplot() -> Iterator[None]:
    """Optuna draws through pyplot, and changes its style. The user's is as before afterwards."""
    from matplotlib import pyplot

    backend, shown = pyplot.get_backend(), set(pyplot.get_fignums())
    with pyplot.rc_context(
        {"text.parse_math": False, "savefig.bbox": "tight", "figure.figsize": (9, 4.8)}
    ):
        pyplot.switch_backend("agg")
        try:
            yield
        finally:
            for number in set(pyplot.get_fignums()) - shown:
                pyplot.close(number)
            pyplot.switch_backend(backend)


def plain_logarithms(figure: "Figure") -> "Figure":
    """Ticks such as 0.2, in place of powers that need the mathematics which pyplot was denied."""
    from matplotlib.ticker import LogLocator, NullFormatter

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() == "log":
            low, high = sorted(axis.get_view_interval())
            axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    return figure


def label(name: str, width: int = NAME_WIDTH) -> str:
    """A user's name as literal text on one line. Long names often differ only at one end."""
    text = legible(" ".join(name.split()))
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"
    return text.replace("$", r"\$")


def name_rows(axes: "Axes", labels: Iterable[str]) -> None:
    """Label the rows of a horizontal chart, the first on top."""
    texts = list(labels)
    axes.set_yticks(range(len(texts)), texts, fontsize=NAME_SIZE)
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    tidy(axes)


def tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)


def with_fonts(figure: "Figure") -> "Figure":
    """Once its texts are in place."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_fontfamily([*text.get_fontfamily(), *families(text.get_text())])
    return figure


def png_of(figure: "Figure") -> bytes:
    with_fonts(figure).savefig(png := BytesIO(), format="png", pil_kwargs={"compress_level": 3})
    return png.getvalue()


def save(figure: "Figure", path: Path) -> None:
    write_whole(path, png_of(figure))
