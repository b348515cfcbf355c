"""Plantar thermograms: a subject's feet, and their division into angiosomes."""

import io
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dfu_ray.data.matrices import read_celsius, read_matrix
from dfu_ray.data.soles import fault_in
from dfu_ray.errors import InputError
from dfu_ray.store.files import digest

SIDES = ("L", "R")
ANGIOSOMES = ("MPA", "LPA", "MCA", "LCA")
# One scale for all subjects, so that a colour always means the same temperature.
SCALE = (18.0, 37.0)
COLOUR_MAP, COLOUR_RANGE = "inferno", (0.1, 1)


@dataclass(frozen=True)
class FootFiles:
    """Where a foot's matrix is and, if they come with it, its angiosomes' and its mask."""

    matrix: Path
    angiosomes: dict[str, Path] = field(default_factory=dict)
    mask: Path | None = None


@dataclass(frozen=True)
class Foot:
    """Temperatures in °C, toes up, with NaN as background; and the same for each angiosome."""

    celsius: np.ndarray
    angiosomes: dict[str, np.ndarray]


Feet = dict[str, Foot]


def split_foot(foot: np.ndarray, side: str) -> dict[str, np.ndarray]:
    """Each angiosome's mask, from the foot's. The borders follow those of the Plantar Thermogram Database."""
    # A right foot is mirrored, so that the medial side is on the left.
    mirror = slice(None, None, -1 if side == "R" else 1)
    foot = foot[:, mirror]
    rows, columns = np.flatnonzero(foot.any(axis=1)), np.flatnonzero(foot.any(axis=0))
    height, width = np.ptp(rows) + 1, np.ptp(columns) + 1
    row, column = np.arange(foot.shape[0])[:, None] - rows[0], np.arange(foot.shape[1]) - columns[0]
    arch = round(0.60 * height)
    forefoot_line = np.floor(0.35 * (width - 1))
    heel_line = np.ceil(column[foot[rows[-1]]].mean()) + (side == "R")
    # The database's LPA spans the whole width of the toes, and so overlaps MPA.
    toes = row < (0.36 if side == "R" else 0.31) * height
    masks = {
        "MPA": (row < arch) & (column < forefoot_line),
        "LPA": (row < arch) & ((column > forefoot_line) | toes),
        "MCA": (row > arch) & (column < heel_line),
        "LCA": (row > arch) & (column > heel_line),
    }
    return {name: (mask & foot)[:, mirror] for name, mask in masks.items()}


def load_foot(files: FootFiles, side: str, units: Collection[str], by_rule: bool) -> Foot:
    celsius = read_celsius(files.matrix, units, files.mask)
    if fault := fault_in(celsius):
        raise InputError(f"{files.matrix}{f' within {files.mask.name}' if files.mask else ''}: {fault}")
    if not by_rule and set(files.angiosomes) == set(ANGIOSOMES):
        return Foot(celsius, {name: read_matrix(files.angiosomes[name]) for name in ANGIOSOMES})
    masks = split_foot(~np.isnan(celsius), side)
    return Foot(celsius, {name: np.where(mask, celsius, np.nan) for name, mask in masks.items()})


def exact_digest(feet: Feet) -> str:
    """A hash of all that the features depend on."""
    return digest({side: [foot.celsius, foot.angiosomes] for side, foot in feet.items()})


def feet_digest(feet: Feet) -> str:
    """The same for the same temperatures, whatever the file format and the margin around the foot."""
    return digest({side: foot.celsius[~np.isnan(foot.celsius)].astype(np.float32) for side, foot in feet.items()})


def _borders(foot: Foot) -> np.ndarray:
    borders = np.zeros(foot.celsius.shape, bool)
    for region in foot.angiosomes.values():
        inside = np.pad(~np.isnan(region), 1)
        edge = inside[1:-1, 1:-1] & ~(inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:])
        rows, columns = np.minimum(edge.shape, borders.shape)
        borders[:rows, :columns] |= edge[:rows, :columns]
    return borders


def render(feet: Feet, borders: bool = False, side: int = 224) -> bytes:
    """A PNG of both feet in false colour, the right one on the left, as a camera under the soles sees them."""
    from matplotlib import colormaps

    canvas = Image.new("RGB", (side, side))
    for name, foot in feet.items():
        inside = ~np.isnan(foot.celsius)
        colours = colormaps[COLOUR_MAP](np.interp(foot.celsius, SCALE, COLOUR_RANGE), bytes=True)[..., :3]
        if borders:
            colours[_borders(foot)] = (120, 220, 255)
        picture = Image.fromarray(colours).crop(Image.fromarray(inside).getbbox())
        canvas.paste(ImageOps.pad(picture, (side // 2, side)), (side // 2 * (name == "L"), 0))
    canvas.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()
