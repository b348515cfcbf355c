"""The thermogram paper's part of the report."""

import pandas as pd
from matplotlib.figure import Figure

from dfu_ray.encoders.angiosomes import REFERENCE_TEN
from dfu_ray.encoders.meanings import REGIONS, STATISTICS, meaning_of
from dfu_ray.papers.thermogram import printed
from dfu_ray.papers.thermogram.tables import overlap, ranking_tables, score_tables
from dfu_ray.report.figures.canvas import WIDTH
from dfu_ray.report.figures.feet import feet_figures
from dfu_ray.report.page import Section
from dfu_ray.report.view import View


def _sparsity(curves: pd.DataFrame) -> Figure:
    kinds = curves.groupby(["order", "method"])
    figure = Figure((WIDTH, 0.4 + 1.9 * len(kinds)), layout="constrained")
    for axis, ((order, method), folds) in zip(figure.subplots(len(kinds), squeeze=False).flat, kinds, strict=True):
        for _, one in folds.groupby("fold"):
            axis.plot(one["epoch"], one["sparsity"], "-", color="black", alpha=0.5, linewidth=1)
        axis.set(title=f"{printed.METHODS[method]}, {order}", xlabel="Epoch", ylabel="Sparse rate", ylim=(0, 1))
    return figure


def sections(view: View) -> list[Section]:
    caption = "The share of features with a drop rate of 0.9 or more, by epoch, in each fold (the paper's Fig. 4)."
    figure = "sparsity", caption, _sparsity(view.results.tables["sparsity"])
    text = [
        overlap(view),
        "A feature's name gives the foot (L or R), the angiosome and the statistic. So R_LPA_min is this: "
        f"{meaning_of('R_LPA_min').casefold()}. The angiosomes are "
        + "; ".join(f"{name}, the {words}" for name, words in REGIONS.items())
        + ".",
        "The statistics are NTR_C1 to NTR_C10, the share of the area in each of ten temperature bands; "
        + "; ".join(f"{name}, the {STATISTICS[name]}" for name in ("ET", "ETD", "HSE", "TCI"))
        + ".",
        "“Reference 18” is an earlier study, which the paper cites under that number and compares itself with. Its "
        f"ten features are taken here as means of both feet: {', '.join(REFERENCE_TEN)}.",
    ]
    return [
        Section(
            "Which features rank highest, here and in the thermogram paper?",
            text,
            list(feet_figures(view)),
            list(ranking_tables(view)),
        ),
        Section(
            "How do the scores compare with the thermogram paper's?", figures=[figure], tables=list(score_tables(view))
        ),
    ]
