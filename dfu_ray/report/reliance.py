"""The named features that a model relies on, in words, and for thermograms on a drawing of the soles."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from dfu_ray.encoders.meanings import meaning_of
from dfu_ray.report.cells import number
from dfu_ray.report.figures.canvas import COLOURS, Drawn, labelled_lines
from dfu_ray.report.figures.feet import sole_figure
from dfu_ray.report.tables import Table

_DRAWN, _LISTED = 10, 25
_WHAT = "Reliance is how far the model's log-odds move, on average, when the feature is replaced by its mean."


def _bars(reliance: pd.DataFrame) -> Figure:
    figure, axis = labelled_lines(reliance["feature"].tolist())
    axis.barh(range(len(reliance)), reliance["reliance"], 0.3, color=COLOURS[1])
    axis.set_xlabel("Reliance")
    return figure


def reliance_figures(reliance: pd.DataFrame, kind: str) -> Iterator[Drawn]:
    yield "reliance", f"The features that the exported model relies on most. {_WHAT}", _bars(reliance.head(_DRAWN))
    if kind == "thermograms":
        figure, elsewhere = sole_figure(reliance.set_index("feature")["reliance"])
        caption = (
            "Where those features lie, on a drawn sole with the four angiosomes, the regions that one artery feeds. "
            f"Features of the whole foot, or of no place, hold {elsewhere:.0%} of the reliance, and are not drawn."
        )
        yield "sole", caption, figure


def reliance_table(reliance: pd.DataFrame, kind: str) -> Table:
    data = reliance.assign(meaning=reliance["feature"].map(meaning_of)) if kind == "thermograms" else reliance
    shown = data.head(_LISTED).assign(reliance=lambda table: table["reliance"].map(number))
    caption = (
        f"The exported model's features, ranked. {_WHAT} It describes this model: of two features that say the same, "
        "either may rank low."
    ) + f" The CSV lists {len(data)}." * (len(data) > _LISTED)
    return Table("reliance", caption, data, shown.rename(columns=str.capitalize))
