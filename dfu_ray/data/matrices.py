"""Reading one foot's matrix of temperatures."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from dfu_ray.data import limits
from dfu_ray.data.images import is_image
from dfu_ray.data.sheets import delimiter_of, read_text
from dfu_ray.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".npy", ".tif", ".tiff"}
_TO_CELSIUS = {"celsius": lambda t: t, "fahrenheit": lambda t: (t - 32) / 1.8, "kelvin": lambda t: t - 273.15}
_SKIN = (10, 45)
_NOT_TEMPERATURES = (
    "it is a picture, whose colours are not temperatures. Export the radiometric matrix from the camera's software, "
    "as CSV, NPY or floating-point TIFF"
)


def _numbers(lines: list[str], delimiter: str | None) -> np.ndarray:
    return np.loadtxt(lines, delimiter=delimiter, ndmin=2, quotechar='"')


def _from_text(path: Path) -> np.ndarray:
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    # Camera software writes a few lines about the picture above it.
    while lines and re.search(r"[^\W\d]", re.sub(r"(?i)nan|\de[+-]?\d", "", lines[0])):
        del lines[0]
    if not lines:
        raise InputError("it holds no numbers")
    delimiter = delimiter_of(lines[:: len(lines) // 4 + 1])
    if delimiter != ",":
        lines = [line.replace(",", ".") for line in lines]
    elif '"' in lines[len(lines) // 2]:
        lines = [re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line) for line in lines]
    try:
        matrix = _numbers(lines, delimiter if delimiter in lines[0] else None)
    except ValueError:
        mark = re.escape(delimiter)
        matrix = _numbers([re.sub(rf'(?<![^{mark}]) *(?:"")?(?![^{mark}])', "nan", line) for line in lines], delimiter)
    # pandas numbers the rows and the columns unless it is told not to.
    if _counts(matrix[0, 1:]):
        matrix = matrix[1:]
    return matrix[:, 1:] if _counts(matrix[:, 0]) else matrix


def _counts(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((np.diff(values) == 1).all())


def _from_picture(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        limits.within(image.width * image.height, limits.THERMOGRAM_PIXELS, "pixels", "it")
        if image.mode != "F":
            raise InputError(_NOT_TEMPERATURES)
        return np.asarray(image)


def read_matrix(path: Path) -> np.ndarray:
    """The file's numbers, with NaN for the background, which the file may mark with 0, NaN or empty cells."""
    try:
        if path.suffix.lower() == ".npy":
            matrix = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            matrix = _from_picture(path) if is_image(path) else _from_text(path)
        if matrix.ndim != 2:
            raise InputError(_NOT_TEMPERATURES)
        limits.within(matrix.size, limits.THERMOGRAM_PIXELS, "pixels", "it")
        return np.where(np.isfinite(matrix) & (matrix != 0), matrix.astype(float), np.nan)
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {error}") from None


def read_celsius(path: Path, unit: str) -> np.ndarray:
    """A foot's temperatures in °C. Refuses numbers that cannot be skin in `unit`, and a foot that is not cut out."""
    matrix = read_matrix(path)
    values = matrix[~np.isnan(matrix)]
    if not values.size:
        raise InputError(f"{path}: it is all background. For a missing foot, leave the manifest's cell empty")
    typical = float(np.median(values))
    fitting = [name for name, convert in _TO_CELSIUS.items() if _SKIN[0] < convert(typical) < _SKIN[1]]
    if unit not in fitting:
        remedy = (
            f'That looks like {fitting[0].title()}: set unit = "{fitting[0]}" (--unit {fitting[0]})' if fitting else ""
        )
        raise InputError(f"{path}: its typical value is {typical:g}. {remedy or 'Export temperatures, not raw counts'}")
    if values.size == matrix.size:
        raise InputError(f"{path}: it has no background. Cut out the foot, and set all else to 0 or NaN")
    return _TO_CELSIUS[unit](matrix)
