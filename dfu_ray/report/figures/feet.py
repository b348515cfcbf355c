"""Figures of soles: how they were divided, what their colours mean, and where a model's features lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from dfu_ray.data.feet import ANGIOSOMES, COLOUR_MAP, COLOUR_RANGE, SCALE, split_foot
from dfu_ray.encoders.meanings import OF_A_CELL, OF_A_REGION
from dfu_ray.encoders.patterns import COLUMNS, cells_of
from dfu_ray.report.figures.canvas import COLOURS, WIDTH, Drawn, panel
from dfu_ray.report.view import View

#: A left sole's inner and outer edge, at eleven places from the toes to the heel.
_INNER = (24, 3, 1, 2, 9, 19, 21, 17, 13, 13, 32)
_OUTER = (26, 60, 72, 76, 73, 69, 65, 63, 61, 59, 40)
_TITLES = {"R": "Right foot", "L": "Left foot"}


def _drawn_sole(side: str) -> np.ndarray:
    edges = (gaussian_filter1d(np.interp(np.arange(200), np.linspace(0, 199, 11), one), 5) for one in (_INNER, _OUTER))
    inner, outer = (edge[:, None] for edge in edges)
    rounding = 30 * (1 - np.sqrt(1 - (1 - np.minimum(np.arange(200), np.arange(200)[::-1]).clip(0, 12) / 12) ** 2))
    sole = (inner + rounding[:, None] / 2 <= np.arange(80)) & (np.arange(80) <= outer - rounding[:, None] / 2)
    sole = sole[sole.any(axis=1)]
    return sole[:, ::-1] if side == "R" else sole


def _name_regions(axis: Any, masks: dict[str, np.ndarray]) -> None:
    for region, (rows, columns) in ((region, np.nonzero(mask)) for region, mask in masks.items() if mask.any()):
        box = {"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
        axis.text(np.median(columns), np.quantile(rows, 0.65), region, ha="center", va="center", bbox=box)


def _two_feet() -> tuple[Figure, Any]:
    figure = Figure((WIDTH, 4.0), layout="constrained")
    axes = figure.subplots(1, 2)
    for axis in axes:
        axis.set_axis_off()
    return figure, axes


def sole_figure(reliance: pd.Series) -> tuple[Figure, float]:
    """Each feature's share of the reliance is spread over its place. Also returns the share that has no place."""
    (figure, axes), shares, maps, placed = _two_feet(), reliance / (reliance.sum() or 1), [], set()
    for axis, side in zip(axes, _TITLES, strict=True):
        masks, mirror = split_foot(sole := _drawn_sole(side), side), slice(None, None, -1 if side == "R" else 1)
        cells, heat = np.full(sole.shape, -1), np.where(sole, 0.0, np.nan)
        cells[:, mirror][sole[:, mirror]] = cells_of(sole[:, mirror])
        for feature, share in shares.items():
            if cell := OF_A_CELL.fullmatch(feature):
                place, feet = cells == (int(cell[1]) - 1) * COLUMNS + int(cell[2]) - 1, 2
            elif (region := OF_A_REGION.fullmatch(feature)) and region[2] and region[1] in (side, None):
                place, feet = masks[region[2]], 1 if region[1] else 2
            else:
                continue
            heat[place] += share / feet / place.sum() * sole.sum()
            placed.add(feature)
        maps.append(heat)
        axis.set_title(_TITLES[side])
        _name_regions(axis, masks)
    for axis, heat in zip(axes, maps, strict=True):
        image = axis.imshow(heat, cmap="YlOrBr", vmin=0, vmax=np.nanmax(maps) or 1)
        axis.contour(
            np.pad(~np.isnan(heat), 1), [0.5], colors="black", linewidths=0.6, extent=(-1, heat.shape[1], -1, len(heat))
        )
    figure.colorbar(image, ax=axes, label="Reliance for each area", shrink=0.7)
    return figure, float(shares.drop(list(placed)).sum())


def _angiosomes(pixels: pd.DataFrame) -> Figure:
    figure, axes = _two_feet()
    for axis, side in zip(axes, _TITLES, strict=True):
        if (foot := pixels[pixels["side"] == side]).empty:
            continue
        image, masks = np.ones((foot["y"].max() + 2, foot["x"].max() + 2, 3)), {}
        for region, colour in zip(ANGIOSOMES, (COLOURS[5], COLOURS[4], COLOURS[2], COLOURS[3]), strict=True):
            own, masks[region] = foot[foot["angiosome"] == region], np.zeros(image.shape[:2], bool)
            masks[region][own["y"], own["x"]] = True
            image[masks[region]] *= np.sqrt(to_rgb(colour))
        axis.imshow(image)
        axis.set_title(_TITLES[side])
        _name_regions(axis, masks)
    return figure


def colour_bar(name: str = "temperature_scale") -> Drawn:
    figure, axis = panel(0.8)
    colours = ListedColormap(colormaps[COLOUR_MAP](np.linspace(*COLOUR_RANGE, 256)))
    figure.colorbar(ScalarMappable(Normalize(*SCALE), colours), axis, orientation="horizontal", label="Temperature, °C")
    return name, "The colours of every foot in this report.", figure


def feet_figures(view: View) -> Iterator[Drawn]:
    if "example_feet" in view.results.tables and not view.anonymous:
        caption = "One subject's angiosomes. LPA spans the toes, where it overlaps MPA."
        yield "angiosomes", caption, _angiosomes(view.results.tables["example_feet"])
