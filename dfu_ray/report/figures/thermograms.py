"""The thermogram paper's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from dfu_ray.data.feet import ANGIOSOMES
from dfu_ray.report import thermogram_paper as paper
from dfu_ray.report.figures.canvas import COLOURS, legend, panels
from dfu_ray.report.view import View


def _angiosomes(pixels: pd.DataFrame) -> Figure:
    sides = sorted(pixels["side"].unique(), reverse=True)
    figure, axes = panels(len(sides), size=(2.0, 4.2))
    for axis, side in zip(axes, sides, strict=True):
        foot = pixels[pixels["side"] == side]
        image = np.ones((foot["y"].max() + 2, foot["x"].max() + 2, 3))
        for region, colour in zip(ANGIOSOMES, (COLOURS[5], COLOURS[4], COLOURS[2], COLOURS[3]), strict=True):
            own = foot[foot["angiosome"] == region]
            image[own["y"], own["x"]] *= np.sqrt(to_rgb(colour))
            if len(own):
                axis.text(own["x"].median(), own["y"].quantile(0.65), region, ha="center", va="center")
        axis.imshow(image)
        axis.set_title("Right foot" if side == "R" else "Left foot")
        axis.set_axis_off()
    return figure


def _sparsity(curves: pd.DataFrame) -> Figure:
    kinds = curves.groupby(["order", "method"])
    figure, axes = panels(len(kinds), 2, (4.0, 3.0), sharey=True)
    for axis, ((order, method), folds) in zip(axes, kinds, strict=True):
        lines = [
            axis.plot(one["epoch"], one["sparsity"], label=f"fold {fold}")[0] for fold, one in folds.groupby("fold")
        ]
        axis.set(title=f"{paper.METHODS[method]}, {order}", xlabel="Epoch", ylabel="Sparse rate", ylim=(0, 1))
    legend(figure, lines, 5)
    return figure


def thermogram_figures(view: View) -> Iterator[tuple[str, str, Figure]]:
    tables = view.results.tables
    if "example_feet" in tables and not view.anonymous:
        caption = "One subject's angiosomes (the paper's Fig. 2). LPA spans the toes, where it overlaps MPA."
        yield "angiosomes", caption, _angiosomes(tables["example_feet"])
    if "sparsity" in tables:
        caption = "The share of features with a drop rate of 0.9 or more, by epoch (the paper's Fig. 4)."
        yield "sparsity", caption, _sparsity(tables["sparsity"])
