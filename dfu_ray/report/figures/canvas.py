"""How every figure looks, and how it is saved."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from dfu_ray.report.tables import SYNTHETIC
from dfu_ray.store.files import write_atomically

#: Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY, EXPORTED = "#888888", COLOURS[1]
#: In inches: one column of a journal, or the screen of a phone.
WIDTH = 4.2
#: The characters that fit in that width.
_LONGEST = 58
#: A figure with its file's name and its caption.
Drawn = tuple[str, str, Figure]
_STYLE: Any = {
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "font.size": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    # A class called $x$ is text, not a formula.
    "text.parse_math": False,
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panel(height: float) -> tuple[Figure, Any]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def labelled_lines(labels: Sequence[str]) -> tuple[Figure, Any]:
    """Axes with a line at 0, 1, 2 and so on. Each label stands above its line, where a narrow page has room for it."""
    figure, axis = panel(0.8 + 0.34 * len(labels))
    for place, label in enumerate(labels):
        text = label if len(label) <= _LONGEST else f"{label[: _LONGEST // 2 - 1]}…{label[-_LONGEST // 2 :]}"
        axis.text(0, place - 0.2, text, transform=axis.get_yaxis_transform(), in_layout=False)
    edges = [place - 0.65 for place in range(1, len(labels))]
    axis.hlines(edges, 0, 1, transform=axis.get_yaxis_transform(), colors=GREY, linewidths=0.4, alpha=0.5)
    axis.set(yticks=[], ylim=(len(labels) - 0.6, -0.75))
    axis.spines["left"].set_visible(False)
    return figure, axis


def legend(figure: Figure, lines: list[Any], columns: int = 1) -> None:
    """Below the panels. Labels are passed on, since matplotlib hides those that start with an underscore."""
    labels = [textwrap.fill(line.get_label(), (_LONGEST - 10) // columns) for line in lines]
    figure.legend(lines, labels, loc="outside lower center", ncols=columns)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    #: On screen, in CSS pixels.
    width: int


def save(name: str, caption: str, figure: Figure, *, folder: Path, synthetic: bool) -> Picture:
    if synthetic:
        figure.suptitle(SYNTHETIC, color=COLOURS[1], fontsize=9)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.set_layout_engine("none")  # The layout is the slow part, and is already done.
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=150, metadata={"CreationDate": None})
    write_atomically(folder / f"{name}.png", png.getvalue())
    write_atomically(folder / f"{name}.pdf", pdf.getvalue())
    return Picture(name, caption, png.getvalue(), round(105 * figure.get_figwidth()))
