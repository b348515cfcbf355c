"""What each setting's effect comes to: a table, a figure and one sentence."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dfu_ray.report.cells import NEGLIGIBLE, number, signed, span, with_interval
from dfu_ray.report.figures.canvas import GREY, Drawn, labelled_lines
from dfu_ray.report.names import SELECTORS, short_names
from dfu_ray.report.tables import Table
from dfu_ray.report.view import View

_TOPICS = {"encoder": "Encoder", "ckb.bank_size": "Bank size", "threshold": "Selector threshold"}
_POOLINGS = {"mean": "mean", "logmeanexp": "log-mean-exp"}


def _choice(line: Any, names: dict[str, str]) -> str:
    if line.setting in ("threshold", "top_k"):
        if line.reference:
            return "no selector"
        cut = f"threshold {line.value}" if line.setting == "threshold" else f"top {line.value}"
        return f"{SELECTORS.get(line.series, line.series)} at {cut} ({line.features:,.0f} features)"
    if line.setting.endswith(".bank_size"):
        pooling = f" with {_POOLINGS[line.series]} pooling" if line.series and not line.reference else ""
        return f"{line.value} unit{'s' * (line.value != '1')}{pooling}"
    return names[line.value]


def _by_setting(view: View) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each setting's lines, with each value in words as its `choice`."""
    if (effects := view.results.tables.get("effects")) is not None:
        for setting, lines in effects.groupby("setting", sort=False):
            names = short_names(lines["value"].tolist())
            yield setting, lines.assign(choice=[_choice(line, names) for line in lines.itertuples()])


def verdict(lines: pd.DataFrame) -> str:
    """What to use, or that it does not matter, or that the data cannot tell."""
    reference, others = lines["choice"][lines["reference"]].iloc[0], lines[~lines["reference"]]
    ends = pd.Series({"ci_low": others["ci_low"].min(), "ci_high": others["ci_high"].max()})
    if ends.abs().max() <= NEGLIGIBLE:
        return (
            f"it does not matter, since every choice is within {NEGLIGIBLE} of the AUC with {reference} (95% "
            f"intervals from {span(ends)})."
        )
    if len(better := others[others["ci_low"] > 0]):
        best = better.loc[better["difference"].idxmax()]
        return f"use {best['choice']}, which changes the AUC by {signed(best)} against {reference}."
    if len(worse := others[others["ci_high"] < 0]):
        nearest = worse.loc[worse["difference"].idxmax()]
        if len(worse) == len(others) > 1:
            rest = f"every other choice is worse, and the nearest, {nearest['choice']},"
        else:
            rest = f"no choice is shown to be better, and {nearest['choice']} is worse: it"
        return f"use {reference}; {rest} changes the AUC by {signed(nearest)}."
    best = others.loc[others["difference"].idxmax()]
    return (
        f"the data cannot tell; against {reference}, the best other choice is {best['choice']}, which changes the "
        f"AUC by {signed(best)}."
    )


def _topic(setting: str) -> str:
    return _TOPICS.get(setting, f"The setting {setting}")


def effect_sentences(view: View) -> list[str]:
    return [f"{_topic(setting)}: {verdict(lines)}" for setting, lines in _by_setting(view)]


def effect_tables(view: View) -> list[Table]:
    if not (parts := [lines for _, lines in _by_setting(view)]):
        return []
    lines = pd.concat(parts)
    shown = pd.DataFrame(
        {
            "Choice": lines["choice"],
            "Setting": lines["setting"].map(lambda setting: _TOPICS.get(setting, setting)),
            "AUC": lines["mean"].map(number),
            "Difference": [
                "reference" if one["reference"] else with_interval(one, "difference") for _, one in lines.iterrows()
            ],
        }
    )
    caption = (
        "Recipes that differ in one setting, on the same folds. The 95% intervals hold for all of a setting's choices "
        "at once. Bank sizes and thresholds are compared on the study's first encoder, so their AUCs can lie below "
        "the best model's. The CSV gives what was held fixed."
    )
    repeated = lines["reference"] & shown.duplicated()
    return [Table("effects", caption, lines.drop(columns="choice"), shown[~repeated])]


def _figure(lines: pd.DataFrame) -> Figure:
    others, reference = lines[~lines["reference"]], lines["choice"][lines["reference"]].iloc[0]
    figure, axis = labelled_lines(others["choice"].tolist())
    places = np.arange(len(others))
    axis.axvspan(-NEGLIGIBLE, NEGLIGIBLE, color=GREY, alpha=0.15, linewidth=0)
    axis.axvline(0, color=GREY, linewidth=1)
    axis.hlines(places, others["ci_low"], others["ci_high"], colors="black")
    axis.scatter(others["difference"], places, color="black", s=22, zorder=3)
    axis.set_xlabel(textwrap.fill(f"Difference in AUC from {reference}", 50))
    return figure


def effect_figures(view: View) -> Iterator[Drawn]:
    for setting, lines in _by_setting(view):
        caption = f"{_topic(setting)}: each choice's effect, with its 95% interval. The grey band is ±{NEGLIGIBLE}."
        yield "effect_" + re.sub(r"\W", "_", setting.removeprefix("ckb.")), caption, _figure(lines)
