"""Figures of the search. Its scores come from inner folds: they guide it, and are not results."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from dfu_ray.report.figures.canvas import COLOURS, GREY, legend, panels
from dfu_ray.report.view import View
from dfu_ray.spec import SEARCHED


def _progress(trials: pd.DataFrame) -> Figure:
    figure, (axis,) = panels(size=(5.2, 3.8))
    lines = []
    for name, search in trials.groupby("search", sort=False):
        best = search["score"].astype(float).where(search["state"] == "complete").cummin().ffill()
        lines += axis.step(search["trial"], best, where="post", label=name)
    axis.set(xlabel="Trial", ylabel="Best inner log-loss so far")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, lines, 3)
    return figure


def _is_number(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _importance(settings: pd.DataFrame, scores: pd.Series) -> Figure:
    from sklearn.ensemble import ExtraTreesRegressor

    # A setting that a trial lacks gets a typical value, so that its absence is credited to the choice that caused it.
    blocks = [
        values.astype(float).rank().fillna((values.count() + 1) / 2).to_frame()
        if _is_number(values)
        else pd.get_dummies(values.fillna(values.mode()[0]))
        for _, values in settings.items()
    ]
    forest = ExtraTreesRegressor(60, min_samples_leaf=3, random_state=0).fit(np.hstack(blocks).astype(float), scores)
    owners = np.repeat(settings.columns, [block.shape[1] for block in blocks])
    shares = pd.Series(forest.feature_importances_).groupby(owners).sum().sort_values()
    figure, (axis,) = panels(size=(5.2, 1 + 0.3 * len(shares)))
    axis.barh(shares.index, shares, color=COLOURS[0])
    axis.set_xlabel("Share of the explained variation in score")
    return figure


def _against(settings: pd.DataFrame, scores: pd.Series) -> Figure:
    figure, axes = panels(settings.shape[1], size=(3.2, 2.6), sharey=True)
    jitter = np.random.default_rng(0)
    for axis, (name, values) in zip(axes, settings.items(), strict=True):
        values = values.dropna()
        own = scores[values.index]
        if _is_number(values):
            axis.scatter(values.astype(float), own, s=9, alpha=0.6, color=COLOURS[0])
            if values.min() > 0 and values.max() / values.min() > 30:
                axis.set_xscale("log")
                axis.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        else:
            places, names = pd.factorize(values.astype(str), sort=True)
            axis.scatter(places + jitter.uniform(-0.2, 0.2, len(places)), own, s=9, alpha=0.6, color=COLOURS[0])
            axis.hlines(
                own.groupby(places).median(), np.arange(len(names)) - 0.3, np.arange(len(names)) + 0.3, COLOURS[1]
            )
            short = [one if len(one) < 20 else f"{one[:18]}…" for one in names]
            axis.set_xticks(range(len(names)), short, rotation=25, ha="right", fontsize=7)
        axis.axhline(0, color=GREY, linewidth=0.6)
        axis.set_title(str(name))
    figure.supylabel("Inner log-loss, against the search's median", fontsize=9)
    return figure


def search_figures(view: View) -> Iterator[tuple[str, str, Figure]]:
    trials = view.trials[view.trials["row"] == SEARCHED]
    if trials.empty:
        return
    yield "search_progress", "Each search's best inner score, trial by trial. Lower is better.", _progress(trials)
    # Every trial has a score on the first inner fold, pruned or not.
    trials = trials.dropna(subset="first_fold_score")
    scores = trials["first_fold_score"].astype(float)
    scores -= scores.groupby(trials["search"]).transform("median")
    settings = trials[[name for name in view.summary.searched_settings if trials[name].nunique() > 1]]
    if settings.shape[1]:
        yield (
            "search_importance",
            "How much each setting matters, by a forest fitted to the trials.",
            _importance(settings, scores),
        )
        caption = "Every trial's score on its first inner fold against each setting. Lower is better; bars are medians."
        yield "search_settings", caption, _against(settings, scores)
