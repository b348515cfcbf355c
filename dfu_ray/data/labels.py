"""Tidying labels, choosing classes, and telling which class is the positive one."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import clean
from dfu_ray.errors import InputError, unknown
from dfu_ray.spec import Reading

_NEGATIVE_WORDS = {
    *("0", "no", "non", "not", "none", "neg", "negative", "false", "absent", "without"),
    *("normal", "healthy", "control", "controls", "cg", "benign", "uninfected", "n"),
}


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


def _known(classes: Sequence[str], name: str) -> str:
    if (spelt := spelling_in(classes, name)) is None:
        raise unknown("class", name, classes)
    return spelt


def _commonest_spelling(labels: pd.Series) -> pd.Series:
    spelling: dict[str, str] = {}
    for label in labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spelling.setdefault(label.casefold(), label)
    return labels.str.casefold().map(spelling).astype("str")


def _guess_positive(data: Dataset) -> str:
    """The class whose name does not say that it is negative; failing that, the rarer."""
    ill = [name for name in data.classes if not _NEGATIVE_WORDS & set(re.findall(r"[a-z]+|\d+", name.casefold()))]
    counts = data.samples["label"].value_counts()
    return ill[0] if len(ill) == 1 else min(data.classes, key=counts.get)


def keep_labelled(data: Dataset, reading: Reading) -> Dataset:
    """The samples of the chosen classes, each class under one spelling, with the positive class set."""
    data = data.assign(label=_commonest_spelling(data.samples["label"]))
    data = data.without(data.samples["label"].isna(), "no label")
    if reading.classes:
        data = data.without(
            ~data.samples["label"].isin([_known(data.classes, name) for name in reading.classes]), "not among --classes"
        )
    positive = _known(data.classes, reading.positive) if reading.positive else data.positive
    if len(data.classes) != 2:
        if reading.positive:
            raise InputError(f"--positive needs two classes, and there are {len(data.classes)}. Choose with --classes.")
        return replace(data, positive=None)
    return replace(data, positive=positive if positive in data.classes else _guess_positive(data))
