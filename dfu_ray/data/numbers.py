"""Turning a column of text into numbers, or saying why it cannot be."""

import numpy as np
import pandas as pd

from dfu_ray.errors import InputError

_MISSING = ["na", "n/a", "nan", "null", "none", "-", "–", "—", "?", ".", "#n/a", "#div/0!", "#value!", "<na>"]
_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)"
# With a unit or a sign beside it, a number is still a measurement, and must not be dropped as text.
_MEASUREMENT = r"[<>~$€£(]?\s?[+-]?\d[\d\s.,']*(?:%|°?\s?[a-z]{0,3})[)-]?"
_DATE = r"\d{1,2}\.\d{1,2}\.\d{2,4}"
_TWO_WAYS = "can be read in two ways. Use decimal points, and no thousands separators."


def _grouped(separator: str) -> str:
    """1,234 is a thousand in English, and about one in most of Europe."""
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+"


def _refuse(cells: pd.Series, wrong: pd.Series, why: str) -> None:
    if wrong.any():
        line = wrong.idxmax()
        raise InputError(f"Line {line}, column {cells.name!r}: {cells[line]!r} {why}")


def _shows(text: pd.Series, mark: str, other: str) -> bool:
    """Whether some cell proves that `mark` is the decimal sign."""
    decimal = rf"(?:[+-]?\d*|{_grouped(other + ' ')})[{mark}]\d+(?:e[+-]?\d+)?"
    return bool((text.str.fullmatch(decimal) & ~text.str.fullmatch(_grouped(mark))).any())


def _with_points(cells: pd.Series, text: pd.Series, comma_in_sheet: bool) -> pd.Series:
    comma, point = _shows(text, ",", "."), _shows(text, ".", ",")
    has_comma = text.str.fullmatch(r"[+-]?[\d. ]*,[\d,.]+")
    if comma == point and (comma or not comma_in_sheet):
        _refuse(cells, has_comma, _TWO_WAYS)
    if not comma and not point and comma_in_sheet:
        _refuse(cells, text.str.fullmatch(_grouped(".")), _TWO_WAYS)
    mark, separators = (".", ", '") if point else (",", ". '")
    grouped = text.str.fullmatch(rf"{_grouped(separators)}(?:[{mark}]\d+)?")
    return text.mask(grouped, text.str.replace(f"[{separators}]", "", regex=True)).str.replace(mark, ".")


def _column(cells: pd.Series, text: pd.Series, comma_in_sheet: bool) -> pd.Series | None:
    numeric = text.str.fullmatch(_NUMBER)
    if comma_in_sheet or not numeric.all():
        if (numeric | text.str.fullmatch(_MEASUREMENT) & ~text.str.fullmatch(_DATE)).sum() < len(text) / 2:
            return None
        if comma_in_sheet or text.str.contains(r"[, ']").any():
            text = _with_points(cells, text, comma_in_sheet)
        _refuse(cells, ~text.str.fullmatch(_NUMBER), "is not a plain number. Mend it, or leave the cell empty.")
    values = text.astype("float64[pyarrow]").astype(float).reindex(cells.index)
    return values.where(np.isfinite(values))


def _tidy(cells: pd.Series) -> pd.Series:
    text = cells.dropna().str.lower()
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    return text[~text.isin(_MISSING)]


def numeric_columns(sheet: pd.DataFrame) -> pd.DataFrame:
    """The columns that hold numbers, as floats. Commas are decimal if some number in the sheet shows that they are."""
    texts = {name: _tidy(cells) for name, cells in sheet.items()}
    comma = any(_shows(text, ",", ".") for text in texts.values() if text.str.contains(",", regex=False).any())
    columns = {name: _column(sheet[name], text, comma) for name, text in texts.items()}
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None}, index=sheet.index)
