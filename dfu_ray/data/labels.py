"""Tidying labels and ids, and matching their spellings."""

import re
import unicodedata
from collections.abc import Callable, Sequence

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


def bare_name(name: str) -> str:
    """A place's name without its case, accents and punctuation, so that St. Mary's is St Marys."""
    letters = re.sub(r"[\u0300-\u036f'\u2019\0]", "", unicodedata.normalize("NFKD", name.casefold()))
    return re.sub(r"[-_.,;:\s]+", " ", letters).strip()


def commonest_spelling(labels: pd.Series, plain: Callable[[str], str] = str.casefold) -> pd.Series:
    """Labels that `plain` makes equal are all spelt as most of them are."""
    spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    commonest: dict[str, str] = {}
    return labels.map({label: commonest.setdefault(plain(label), label) for label in spellings}).astype("str")
