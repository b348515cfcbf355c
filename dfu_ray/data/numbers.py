"""Turning a column of text into numbers, or saying why it cannot be."""

import numpy as np
import pandas as pd

from dfu_ray.errors import InputError

_MISSING = ["na", "n/a", "nan", "null", "none", "-", "–", "—", "?", ".", "#n/a", "#div/0!", "#value!", "<na>"]
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
# 1,234 is a thousand in English and about one elsewhere.
_EITHER_WAY = r"[+-]?[1-9]\d{0,2},\d{3}"


def _fault(cells: pd.Series, rows: pd.Series, why: str) -> InputError:
    line = cells.index[rows.to_numpy(bool)][0]
    return InputError(f"Line {line}, column {cells.name!r}: {cells[line]!r} {why}")


def _column(cells: pd.Series, decimal_comma: bool) -> pd.Series | None:
    text = cells.dropna().str.lower().str.replace("−", "-")
    text = text[~text.isin(_MISSING)]
    has_comma = text.str.contains(",", regex=False)
    pointed = text.str.replace(",", ".") if has_comma.any() else text
    numeric = pointed.str.fullmatch(_NUMBER)
    # Numbers with a unit or a sign beside them are measurements too, and must not be dropped as text.
    measured = (
        numeric if numeric.all() else text.str.fullmatch(r"[<>~$€£(]?\s?[+-]?\d[\d\s.,']*(?:%|°?\s?[a-z]{0,3})\)?")
    )
    if (numeric | measured).sum() < len(text) / 2:
        return None
    if not numeric.all():
        raise _fault(cells[text.index], ~numeric, "is not a plain number. Mend it, or leave the cell empty.")
    if has_comma.any() and (not decimal_comma or text.str.contains(".", regex=False).any()):
        raise _fault(cells[text.index], has_comma, "can be read in two ways. Use decimal points and no separators.")
    values = pointed.astype("float64[pyarrow]").astype(float).reindex(cells.index)
    return values.where(np.isfinite(values))


def numeric_columns(sheet: pd.DataFrame) -> pd.DataFrame:
    """The columns that hold numbers, as floats. Commas are decimal if some number in the sheet shows that they are."""
    decimal_comma = any(
        (cells.str.fullmatch(r"[+\-−]?\d*,\d+(?:[eE][+-]?\d+)?") & ~cells.str.fullmatch(_EITHER_WAY)).any()
        for _, cells in sheet.items()
        if cells.str.contains(",", regex=False).any()
    )
    columns = {name: _column(cells, decimal_comma) for name, cells in sheet.items()}
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None}, index=sheet.index)
