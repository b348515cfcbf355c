"""The thermogram paper's part of the report."""

import pandas as pd
from matplotlib.figure import Figure

from dfu_ray.papers.thermogram import printed
from dfu_ray.papers.thermogram.tables import thermogram_tables
from dfu_ray.report.figures.canvas import legend, panels
from dfu_ray.report.page import Section
from dfu_ray.report.view import View


def _sparsity(curves: pd.DataFrame) -> Figure:
    kinds = curves.groupby(["order", "method"])
    figure, axes = panels(len(kinds), 2, (4.0, 3.0), sharey=True)
    for axis, ((order, method), folds) in zip(axes, kinds, strict=True):
        lines = [
            axis.plot(one["epoch"], one["sparsity"], label=f"fold {fold}")[0] for fold, one in folds.groupby("fold")
        ]
        axis.set(title=f"{printed.METHODS[method]}, {order}", xlabel="Epoch", ylabel="Sparse rate", ylim=(0, 1))
    legend(figure, lines, 5)
    return figure


def sections(view: View) -> list[Section]:
    caption = "The share of features with a drop rate of 0.9 or more, by epoch (the paper's Fig. 4)."
    figure = "sparsity", caption, _sparsity(view.results.tables["sparsity"])
    return [Section("The paper's tables", figures=[figure], tables=list(thermogram_tables(view)))]
