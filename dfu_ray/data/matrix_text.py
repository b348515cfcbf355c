"""The matrix in a text file. Cameras and programs write notes above and below it, and names or numbers beside it."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfu_ray.data import limits
from dfu_ray.data.numbers import MISSING, TWO_WAYS, parse
from dfu_ray.data.rows import delimiter_of, read_text
from dfu_ray.errors import InputError


def _split(lines: list[str], delimiter: str) -> pa.Array:
    if delimiter not in lines[len(lines) // 2]:
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pa.array(lines)))
    if any('"' in line for line in lines):
        return pa.array(list(csv.reader(lines, delimiter=delimiter)))
    return pc.split_pattern(pa.array(lines), delimiter)


def _values_and_words(cells: pa.Array, decimal_comma: bool) -> tuple[np.ndarray, np.ndarray]:
    numbers = parse(cells, decimal_comma=decimal_comma)
    if not numbers.faults:
        return numbers.values[0], np.zeros(len(cells), bool)
    if (fault := numbers.faults[0])[1] == TWO_WAYS:
        raise InputError(f"{cells[fault[0]].as_py()!r} {TWO_WAYS}")
    blank = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array([*MISSING, "inf", "-inf"]))
    return numbers.values[0], np.isnan(numbers.values[0]) & ~blank.to_numpy(zero_copy_only=False)


def _counts(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((np.diff(values) == 1).all())


def matrix_in(path: Path) -> np.ndarray:
    numbered = {number: line for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    if not (lines := list(numbered.values())):
        raise InputError("it holds no numbers")
    delimiter = delimiter_of(lines[:: len(lines) // 8 + 1])
    limits.within(sum(line.count(delimiter) for line in lines), limits.THERMOGRAM_PIXELS, "pixels", "it")
    rows = _split(lines, delimiter)
    values, words = _values_and_words(rows.flatten(), delimiter != "," and "," in lines[len(lines) // 2])
    starts, widths = rows.offsets.to_numpy()[:-1], pc.list_value_length(rows).to_numpy()
    width, named = np.bincount(widths, widths).argmax(), words[starts]
    filled, worded = (np.add.reduceat(one, starts) for one in (~np.isnan(values), words))
    # A row's first cell may be a name. A note such as `Max,33.1` has one too, even when it is padded to the full width.
    remark = (
        named
        & (filled < 3)
        & (named.mean() < 0.5)
        & np.array([not line.casefold().startswith("frame") for line in lines])
    )
    fitting = (2 * widths > width) & (worded == named) & ~remark
    if not len(found := np.flatnonzero(fitting & (filled > 0))):
        raise InputError("it holds no numbers")
    # Rows without a number are background, and count where they have the full width.
    whole = np.flatnonzero(fitting & ((filled > 0) | (widths == width)))
    first, last = (whole if fitting[whole[0] : whole[-1]].all() else found)[[0, -1]]
    for at in (at for at in range(first, last + 1) if not fitting[at] or widths[at] != width):
        fault = f"has {widths[at]} cells, not {width}" if widths[at] != width else "holds text among the numbers"
        raise InputError(f"line {list(numbered)[at]} {fault}. Give one matrix a file")
    matrix = values[starts[first] : starts[last] + width].reshape(-1, width)
    # pandas and R number the rows and the columns unless they are told not to.
    matrix = matrix[1:] if _counts(matrix[0, 1:]) else matrix
    return matrix[:, 1:] if named[first : last + 1].any() or _counts(matrix[:, 0]) else matrix
