"""Figures of the search. Its scores come from inner folds: they guide it, and are not results."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dfu_ray.report.figures.canvas import legend, panels
from dfu_ray.report.view import View
from dfu_ray.spec import SEARCHED


def _progress(trials: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(size=(5.2, 3.8))
    lines = []
    for name, search in trials.groupby("search", sort=False):
        best = search["score"].astype(float).cummin().ffill()
        lines += axis.step(search["trial"], best, where="post", label=name)
    axis.set(xlabel="Trial", ylabel="Best inner log-loss so far")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, lines, 3)
    return figure


def search_figures(view: View) -> Iterator[tuple[str, str, Figure]]:
    trials = view.trials[view.trials["row"] == SEARCHED]
    if len(trials):
        yield "search_progress", "Each search's best inner score, trial by trial. Lower is better.", _progress(trials)
