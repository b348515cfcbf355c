"""How the feet were divided into angiosomes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from dfu_ray.data.feet import ANGIOSOMES
from dfu_ray.report.figures.canvas import COLOURS, panels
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


def feet_figures(view: View) -> Iterator[tuple[str, str, Figure]]:
    if "example_feet" in view.results.tables and not view.anonymous:
        caption = "One subject's angiosomes. LPA spans the toes, where it overlaps MPA."
        yield "angiosomes", caption, _angiosomes(view.results.tables["example_feet"])
