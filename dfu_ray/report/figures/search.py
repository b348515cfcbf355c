"""Figures of the search. Its scores come from inner folds: they guide it, and are not results."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dfu_ray.report.figures.canvas import EXPORTED, GREY, Drawn, legend, panel
from dfu_ray.report.view import View
from dfu_ray.spec import SEARCHED


def _progress(trials: pd.DataFrame) -> Figure:
    figure, axis = panel(3.4)
    lines = []
    for name, search in trials.groupby("search", sort=False):
        is_final = name == trials["search"].iloc[-1]
        best = search["score"].astype(float).cummin().ffill()
        label, colour = ("all data", EXPORTED) if is_final else ("one outer fold's training set", GREY)
        lines += axis.step(search["trial"], best, "-", where="post", label=label, color=colour)
    axis.set(xlabel="Trial", ylabel="Best inner log-loss so far")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, lines[-2:])
    return figure


def search_figures(view: View) -> Iterator[Drawn]:
    trials = view.trials[view.trials["row"] == SEARCHED]
    if len(trials):
        yield (
            "search_progress",
            "Each search's best inner score, trial by trial. Lower is better. These scores guide the "
            "search, and are no results.",
            _progress(trials),
        )
