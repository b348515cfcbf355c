"""Turning text into numbers, or saying why it cannot be. Sheets and thermograms share it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

#: What programs write for a missing value, in any kind of column.
MISSING = ["", "na", "n/a", "n.a.", "nan", "null", "-", "–", "—", "?", ".", "<na>", "nat", "\\n"]
#: Of these, the ones that cannot be a class's name either.
ERRORS = ["#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"]
MISSING += ERRORS
NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)"
# With a unit or a sign beside it, a number is still a measurement, and must not be taken for a category.
_MEASUREMENT = r"[<>~$€£(]?\s?[+-]?\d[\d\s.,']*(?:%|°?\s?[a-z]{0,3}|e[+-]?\d+)[)-]?"
_DATE = r"\d{1,2}\.\d{1,2}\.\d{2,4}"
TWO_WAYS = "can be read in two ways. Use decimal points, and no thousands separators."
# Its square still fits into the single precision of the neural heads.
_LARGEST = 1e18


@dataclass(frozen=True)
class Numbers:
    """`values` has a line for each column, with NaN where a cell is missing."""

    values: np.ndarray
    #: For each column, whether most of its cells are numbers.
    numeric: np.ndarray
    #: For each column that has one, the position of its first cell that is no number, and why.
    faults: dict[int, tuple[int, str]]


def _grouped(separator: str) -> str:
    """1,234 is a thousand in English, and about one in most of Europe."""
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+"


def _match(text: pd.Series, pattern: str, columns: int) -> np.ndarray:
    return text.str.fullmatch(pattern).to_numpy(bool).reshape(columns, -1)


def _with_points(text: pd.Series, columns: int, decimal_comma: bool) -> tuple[pd.Series, np.ndarray]:
    """The text with decimal points and no separators; and the cells that can be read in two ways.

    Commas are decimal if some number shows that they are, unless a column's own numbers show otherwise.
    """

    def shows(mark: str, other: str) -> np.ndarray:
        decimal = rf"(?:[+-]?\d*|{_grouped(other + ' ')})[{mark}]\d+(?:e[+-]?\d+)?"
        return (_match(text, decimal, columns) & ~_match(text, _grouped(mark), columns)).any(axis=1, keepdims=True)

    comma, point = shows(",", "."), shows(".", ",")
    decimal_comma |= bool(comma.any())
    unclear = _match(text, r"[+-]?[\d. ]*,[\d,.]+", columns) & (comma == point) & (comma | (not decimal_comma))
    unclear |= _match(text, _grouped("."), columns) & ~comma & ~point & decimal_comma
    by_point = np.broadcast_to(point | (not decimal_comma), unclear.shape).ravel()
    for mark, separators, where in ((".", ", '", by_point), (",", ". '", ~by_point)):
        grouped = where & text.str.fullmatch(rf"{_grouped(separators)}(?:[{mark}]\d+)?")
        text = text.mask(grouped, text.str.replace(f"[{separators}]", "", regex=True))
    return text.where(by_point, text.str.replace(",", ".")), unclear


def _from_any_text(cells: pa.Array, columns: int, decimal_comma: bool) -> tuple[np.ndarray, ...]:
    text = pd.Series(cells, dtype="str").fillna("").str.strip().str.lower()
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    filled = ~text.isin([*MISSING, "none"]).to_numpy().reshape(columns, -1)
    measured = _match(text, f"{NUMBER}|{_MEASUREMENT}", columns) & ~_match(text, _DATE, columns)
    unclear = np.zeros_like(filled)
    if text[measured.ravel()].str.contains(r"[, ']").any():
        text, unclear = _with_points(text, columns, decimal_comma)
    plain = _match(text, NUMBER, columns)
    values = text.where(plain.ravel()).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return values.reshape(columns, -1), 2 * measured.sum(axis=1) >= filled.sum(axis=1), unclear, filled & ~plain


def parse(cells: pa.Array, columns: int = 1, decimal_comma: bool = False) -> Numbers:
    """The numbers in `columns` equally long columns, whose cells follow one another."""
    try:
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False).reshape(columns, -1)
        numeric, unclear, wrong = np.ones(columns, bool), *np.zeros((2, *values.shape), bool)
    except pa.ArrowInvalid:
        values, numeric, unclear, wrong = _from_any_text(cells, columns, decimal_comma)
    values, faults = np.where(np.isfinite(values), values, np.nan), dict[int, tuple[int, str]]()
    for where, why in (
        (np.abs(values) > _LARGEST, "is too large to be a measurement. Mend it, or leave the cell empty."),
        (wrong, "is not a plain number. Mend it, or leave the cell empty."),
        (unclear, TWO_WAYS),
    ):
        faults |= {int(column): (int(where[column].argmax()), why) for column in np.flatnonzero(where.any(axis=1))}
    return Numbers(values, numeric, faults)
