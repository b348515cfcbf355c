"""Reading a matrix of temperatures, or a mask."""

import csv
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from dfu_ray.data import limits
from dfu_ray.data.images import is_image
from dfu_ray.data.matrix_text import matrix_in
from dfu_ray.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".npy", ".tif", ".tiff"}
_TO_CELSIUS = {"celsius": lambda t: t, "fahrenheit": lambda t: (t - 32) / 1.8, "kelvin": lambda t: t - 273.15}
_SKIN = (10, 45)
_NOT_TEMPERATURES = (
    "it is a picture, whose colours are not temperatures. Export the radiometric matrix from the camera's software, "
    "as CSV, NPY or TIFF"
)


def _from_picture(path: Path, as_mask: bool) -> np.ndarray:
    with Image.open(path) as image:
        limits.within(image.width * image.height, limits.THERMOGRAM_PIXELS, "pixels", "it")
        if as_mask:
            values = np.asarray(image.convert("L") if len(image.getbands()) > 1 else image, float)
            return values > (values.max() / 2 if image.format == "JPEG" else 0)
        if image.mode.startswith("I"):
            return np.asarray(image).astype(np.int64)
        if image.mode != "F":
            raise InputError(_NOT_TEMPERATURES)
        return np.asarray(image)


def read_matrix(path: Path, as_mask: bool = False) -> np.ndarray:
    """The file's numbers, with NaN for the background, which the file may mark with 0, NaN or empty cells."""
    try:
        if path.suffix.lower() == ".npy":
            matrix = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            matrix = _from_picture(path, as_mask) if is_image(path) else matrix_in(path)
        if matrix.ndim != 2:
            raise InputError(_NOT_TEMPERATURES)
        limits.within(matrix.size, limits.THERMOGRAM_PIXELS, "pixels", "it")
        return np.where(np.isfinite(matrix) & (matrix != 0), matrix.astype(float), np.nan)
    except (OSError, ValueError, EOFError, csv.Error, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from None


def _masked(matrix: np.ndarray, path: Path, mask_path: Path) -> np.ndarray:
    mask = read_matrix(mask_path, as_mask=True)
    if mask.shape != matrix.shape:
        # An export may pad its matrix with empty rows and columns.
        matrix = matrix[~np.isnan(matrix).all(axis=1)][:, ~np.isnan(matrix).all(axis=0)]
    if mask.shape != matrix.shape:
        raise InputError(f"{mask_path}: the mask has {mask.shape} rows and columns, but {path.name} has {matrix.shape}")
    return np.where(np.isnan(mask), np.nan, matrix)


def read_celsius(path: Path, units: Collection[str], mask: Path | None = None) -> np.ndarray:
    """The temperatures in °C, within any mask. Refuses numbers that cannot be skin in one of `units`."""
    matrix = _masked(read_matrix(path), path, mask) if mask else read_matrix(path)
    values = matrix[~np.isnan(matrix)]
    if not values.size:
        raise InputError(f"{path}: it is all background. For a missing foot, leave the manifest's cell empty")
    typical = float(np.median(values))
    if is_image(path) and _SKIN[0] < typical / 100 - 273.15 < _SKIN[1]:
        return (matrix - 27315) / 100  # Thermal cameras' 16-bit files hold hundredths of a kelvin.
    fitting = next((name for name, convert in _TO_CELSIUS.items() if _SKIN[0] < convert(typical) < _SKIN[1]), None)
    if fitting is None or fitting not in units:
        remedy = fitting and f'That looks like {fitting.title()}: set unit = "{fitting}" (--unit {fitting})'
        raise InputError(f"{path}: its typical value is {typical:g}. {remedy or 'Export temperatures, not raw counts'}")
    return _TO_CELSIUS[fitting](matrix)
