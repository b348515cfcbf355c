"""Tidying labels and ids, and matching their spellings."""

import re
from collections.abc import Sequence

import pandas as pd

from dfu_ray.data.files import clean

_WHOLE = r"^(-?\d+)[.,]0+$"


def tidy_codes(cells: pd.Series) -> pd.Series:
    """Labels and ids without stray spaces. pandas and spreadsheets write 7.0 for 7."""
    if not cells.dropna().str.isascii().all():
        cells = cells.map(clean, na_action="ignore").astype("str")
    return cells.str.replace(r"\s+", " ", regex=True).str.replace(_WHOLE, r"\1", regex=True)


def spelling_in(classes: Sequence[str], name: str) -> str | None:
    """How `classes` spells `name`, if it has it: case and stray spaces do not count."""
    plain = {re.sub(_WHOLE, r"\1", known.casefold()): known for known in classes}
    return plain.get(re.sub(_WHOLE, r"\1", clean(name).casefold()))


def commonest_spelling(labels: pd.Series) -> pd.Series:
    spelling: dict[str, str] = {}
    for label in labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spelling.setdefault(label.casefold(), label)
    return labels.str.casefold().map(spelling).astype("str")
