"""Single cases: those that the model gets wrong and right, and those whose labels are doubtful."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.content import picture_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.images import preview

#: In pixels.
SIDE = 224
_WRONG, _RIGHT, _DOUBTFUL = 12, 6, 6


def _probability_of(predictions: pd.DataFrame, column: str) -> np.ndarray:
    p = predictions.filter(regex="^p_")
    return p.to_numpy()[np.arange(len(p)), p.columns.get_indexer("p_" + predictions[column])]


def first_repeat(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each sample once, for whatever counts samples."""
    return predictions[predictions["repeat"] == 1] if "repeat" in predictions else predictions


def chosen_cases(predictions: pd.DataFrame, wrong: int, right: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The surest wrong cases and the surest right ones, taken in turn from each pair of true and predicted class."""
    cases = first_repeat(predictions).assign(p=lambda table: _probability_of(table, "predicted"))
    cases = cases.sort_values("p", ascending=False, kind="stable")
    cases = cases.iloc[np.argsort(cases.groupby(["label", "predicted"]).cumcount().to_numpy(), kind="stable")]
    is_right = cases["label"] == cases["predicted"]
    return cases[~is_right].head(wrong), cases[is_right].head(right)


def caption_of(case: Any) -> str:
    return f"{case.label}, called {case.predicted} (p = {case.p:.2f})"


def doubtful_labels(predictions: pd.DataFrame) -> pd.DataFrame:
    """The samples to which held-out models give another class than their label, the least probable label first."""
    p = predictions.groupby(["sample", "group", "label"], sort=False)[list(predictions.filter(regex="^p_"))].mean()
    table = p.reset_index().assign(predicted=p.columns[p.to_numpy().argmax(axis=1)].str.removeprefix("p_"))
    table = table[["sample", "group", "label", "predicted"]].assign(
        label_probability=_probability_of(table, "label"), predicted_probability=_probability_of(table, "predicted")
    )
    table = table[table["label"] != table["predicted"]].sort_values(
        "label_probability", kind="stable", ignore_index=True
    )
    return table.assign(rank=table.index + 1)[["rank", *table.columns]]


def gallery(data: Dataset, section: str, title: str, samples: Sequence[str], captions: Sequence[str]) -> pd.DataFrame:
    """Lines for the results' table of pictures."""
    items = data.samples.drop_duplicates("sample").set_index("sample")["item"]
    jpegs = [preview(picture_of(items[sample]), SIDE) for sample in samples]
    lines = {"section": section, "title": title, "sample": list(samples), "caption": list(captions), "jpeg": jpegs}
    return pd.DataFrame(lines)


def case_galleries(data: Dataset, predictions: pd.DataFrame) -> list[pd.DataFrame]:
    if data.kind == "table":
        return []
    once, doubtful = first_repeat(predictions), doubtful_labels(predictions).head(_DOUBTFUL)
    mistakes = int((once["label"] != once["predicted"]).sum())
    kinds = zip(("Wrong", "Right"), chosen_cases(once, _WRONG, _RIGHT), (mistakes, len(once) - mistakes), strict=True)
    found = [
        gallery(data, "cases", f"{kind}: {len(own)} of {total}", own["sample"], list(map(caption_of, own.itertuples())))
        for kind, own, total in kinds
    ]
    captions = [
        f"{one.label} (p = {one.label_probability:.2g}), called {one.predicted}" for one in doubtful.itertuples()
    ]
    return [
        one
        for one in (*found, gallery(data, "doubtful", "The most doubtful", doubtful["sample"], captions))
        if len(one)
    ]
