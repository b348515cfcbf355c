"""How every figure looks, and how it is saved."""

import io
import warnings
from collections.abc import Iterator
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
GREY = "#888888"
_STYLE: Any = {
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "font.size": 9,
    "legend.fontsize": 8,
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


def panels(
    count: int = 1, across: int = 3, size: tuple[float, float] = (5.2, 4.2), **shared: Any
) -> tuple[Figure, list[Any]]:
    """A figure of `count` panels, each of `size` inches."""
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((size[0] * across, size[1] * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure, lines: list[Any], columns: int = 1) -> None:
    """Below the panels. Labels are passed on, since matplotlib hides those that start with an underscore."""
    figure.legend(lines, [line.get_label() for line in lines], loc="outside lower center", ncols=columns)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    #: On screen, in CSS pixels.
    width: int


def save(name: str, caption: str, figure: Figure, *, folder: Path, synthetic: bool) -> Picture:
    if synthetic:
        figure.suptitle(SYNTHETIC, color=COLOURS[1], fontsize=8)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.set_layout_engine("none")  # The layout is the slow part, and is already done.
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=150, metadata={"CreationDate": None})
    write_atomically(folder / f"{name}.png", png.getvalue())
    write_atomically(folder / f"{name}.pdf", pdf.getvalue())
    return Picture(name, caption, png.getvalue(), round(100 * figure.get_figwidth()))
