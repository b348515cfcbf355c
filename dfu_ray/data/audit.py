"""Checks that come before any training: a test part kept apart, and shortcuts to the label."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import splits_of

_SHORTCUT_AUC = 0.65


def hold_back_test(data: Dataset) -> tuple[Dataset, Dataset | None]:
    """The samples to study, and the test part if the layout has one. Training samples give way where they overlap."""
    if "part" not in data.samples:
        return data, None
    in_test = data.samples["part"] == "test"
    overlap = ~in_test & data.samples["group"].isin(data.samples["group"][in_test])
    rest = data.take(~in_test & ~overlap)
    if overlap.any():
        text = (
            f"{overlap.sum()} training samples share a group or a picture with the test part, and were left out. "
            "If the parts only reuse file names, set group_by."
        )
        rest = rest.noting("test part", text)
    return rest, data.take(in_test) if in_test.any() else None


def _suspects(data: Dataset) -> Iterator[tuple[str, pd.DataFrame]]:
    samples = data.samples
    if data.kind == "photographs":
        yield "Image size", samples[["width", "height"]]
        yield "File type", samples[["format"]]
    yield "The source of the data", samples[["source"]]
    for name in data.covariates:
        yield f"The covariate {name}", data.covariates[[name]]


def _held_out_auc(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> float:
    aucs = []
    for split in splits_of(folds):
        tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=max(3, len(y) // 50), random_state=0)
        p = tree.fit(x[split.train], y[split.train]).predict_proba(x[split.test])
        aucs.append(roc_auc_score(y[split.test], p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"))
    return float(np.mean(aucs))


def note_shortcuts(data: Dataset, folds: np.ndarray) -> Dataset:
    """Note each thing that predicts the label although it is no sign of disease."""
    y = data.y
    # Three standard errors of an AUC that is pure chance, in the rarest class.
    rarest = pd.Series(data.groups).groupby(y).nunique().min()
    bar = max(_SHORTCUT_AUC, 0.5 + 3 / np.sqrt(12 * rarest))
    for name, columns in _suspects(data):
        if (columns.nunique() < 2).all():
            continue
        auc = _held_out_auc(pd.get_dummies(columns).to_numpy(float), y, folds)
        if auc >= min(bar, 0.95):
            text = f"{name} alone predicts the label (AUC {auc:.2f}), so a model may learn that and not the disease."
            if columns.shape[1] == 1 and pd.api.types.is_numeric_dtype(column := columns.iloc[:, 0]):
                medians = column.groupby(data.samples["label"]).median()
                text += f" Its median: {', '.join(f'{value:g} in {label}' for label, value in medians.items())}."
            data = data.noting("shortcut", text)
    return data
