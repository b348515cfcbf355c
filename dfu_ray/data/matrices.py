"""Reading a matrix of temperatures, or a mask."""

import csv
from collections import Counter
from collections.abc import Collection
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from dfu_ray.data import limits
from dfu_ray.data.images import is_image
from dfu_ray.data.numbers import MISSING, parse
from dfu_ray.data.rows import delimiter_of, read_text
from dfu_ray.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".npy", ".tif", ".tiff"}
_TO_CELSIUS = {"celsius": lambda t: t, "fahrenheit": lambda t: (t - 32) / 1.8, "kelvin": lambda t: t - 273.15}
_SKIN = (10, 45)
_NOT_TEMPERATURES = (
    "it is a picture, whose colours are not temperatures. Export the radiometric matrix from the camera's software, "
    "as CSV, NPY or TIFF"
)


def _split(lines: list[str], delimiter: str) -> pa.Array:
    if delimiter not in lines[len(lines) // 2]:
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pa.array(lines)))
    if any('"' in line for line in lines):
        return pa.array(list(csv.reader(lines, delimiter=delimiter)))
    return pc.split_pattern(pa.array(lines), delimiter)


def _counts(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((np.diff(values) == 1).all())


def _longest_run(fitting: np.ndarray) -> slice:
    runs = (list(run) for fits, run in groupby(range(len(fitting)), fitting.__getitem__) if fits)
    if not (run := max(runs, key=len, default=[])):
        raise InputError("it holds no numbers")
    return slice(run[0], run[-1] + 1)


def _from_text(path: Path) -> np.ndarray:
    """The block of equally long rows of numbers. Programs write notes above and below it, and names beside it."""
    numbered = {number: line for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    if not (lines := list(numbered.values())):
        raise InputError("it holds no numbers")
    delimiter = delimiter_of(lines[:: len(lines) // 8 + 1])
    limits.within(sum(line.count(delimiter) for line in lines), limits.THERMOGRAM_PIXELS, "pixels", "it")
    rows = _split(lines, delimiter)
    widths = pc.list_value_length(rows).to_numpy()
    width = Counter(widths[widths > 2].tolist() or [0]).most_common(1)[0][0]
    block = _longest_run(widths == width)
    cells = rows[block].flatten()
    decimal_comma = delimiter != "," and "," in lines[len(lines) // 2]
    numbers, named = parse(cells, decimal_comma=decimal_comma), False
    matrix = numbers.values.reshape(-1, width)
    if numbers.faults:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        words = np.isnan(matrix) & ~pc.is_in(text, pa.array([*MISSING, "inf", "-inf"])).to_numpy(False).reshape(
            -1, width
        )
        # A note may be padded to the matrix's width. A row of the matrix has words in its first cell at most.
        filled = (~np.isnan(matrix)).sum(axis=1)
        notes = words[:, 1:].any(axis=1) | (
            words[:, 0] & (filled < filled.max() / 2) & (np.nanmin(matrix) == 0 or filled > 0)
        )
        inner = np.flatnonzero(~notes & (filled > 0))
        kept = slice(inner[0], inner[-1] + 1) if len(inner) else slice(0)
        if notes[kept].any() or not len(inner):
            at = (kept.start or 0) + int(notes[kept if len(inner) else slice(None)].argmax())
            raise InputError(f"line {list(numbered)[block.start + at]} holds text among the numbers")
        if numbers.faults[0][1].startswith("can be read"):
            raise InputError(f"{cells[numbers.faults[0][0]].as_py()!r} {numbers.faults[0][1]}")
        matrix, named = matrix[kept], words[kept, 0].any()
    outside = np.flatnonzero(widths > max(width / 2, 6))
    if (
        len(ragged := outside[(outside < block.start - 1) | (outside >= block.stop)])
        and (widths[ragged] == width).sum() > 2
    ):
        at = block.stop if ragged[-1] >= block.stop else block.start - 1
        raise InputError(
            f"line {list(numbered)[at]} breaks the matrix: it has {widths[at]} cells, not {width}. Give "
            "one frame a file"
        )
    # pandas and R number the rows and the columns unless they are told not to.
    if _counts(matrix[0, 1:]):
        matrix = matrix[1:]
    return matrix[:, 1:] if named or _counts(matrix[:, 0]) else matrix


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
            matrix = _from_picture(path, as_mask) if is_image(path) else _from_text(path)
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
