"""Checks that come before any training: a test part kept apart, and shortcuts to the label."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats.contingency import association, chi2_contingency
from sklearn.tree import DecisionTreeClassifier

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import splits_of
from dfu_ray.data.sheets import key
from dfu_ray.stats.metrics import auc

_SHORTCUT_AUC = 0.65
#: Cramér's V.
_SHORTCUT_ASSOCIATION = 0.2
#: How often a table of noise may be stopped for a column that separates its classes.
_BY_CHANCE = 0.001


def hold_back_test(data: Dataset) -> tuple[Dataset, Dataset | None]:
    """The samples to study, and the test part if the layout has one. Training samples give way where they overlap."""
    if "part" not in data.samples:
        return data, None
    in_test = data.samples["part"] == "test"
    test, rest = data.take(in_test), data.take(~in_test)
    overlap = rest.samples["group"].isin(test.samples["group"])
    if overlap.any():
        text = (
            f"{overlap.sum()} training samples share a group or a picture with the test part, and were left "
            "out. If the parts only reuse file names, set group_by."
        )
        rest = rest.without(overlap, "it shares a group with the test part").noting("test part", text)
    return rest, test if in_test.any() else None


def _log_chance_of_purity(values: pd.Series, y: np.ndarray, groups: np.ndarray) -> float:
    """That each value goes with one class only, or that two values are one class and the rest. 0 if that is not so."""
    levels = pd.factorize(values, use_na_sentinel=False)[0]
    if levels.max() == 1 and any(len(set(y[levels == side]) & set(y[levels != side])) == 0 for side in (0, 1)):
        y = levels
    if len(set(zip(levels, y, strict=True))) > levels.max() + 1:
        return 0.0
    shares = (sizes := pd.Series(groups).groupby(y).nunique()).to_numpy() / sizes.sum()
    counts = pd.Series(groups).groupby(levels).nunique().to_numpy()
    return float(np.logaddexp.reduce(counts[:, None] * np.log(shares), axis=1).sum())


def _separating(data: Dataset) -> Iterator[str]:
    """The columns that alone tell the classes apart without an error, in more groups than chance explains."""
    y, groups, numbers = data.y, data.groups, data.table.select_dtypes("number")
    bar = np.log(_BY_CHANCE / data.table.shape[1])
    lows, highs = (np.sort(numbers.groupby(y).agg(end).to_numpy(), axis=0) for end in ("min", "max"))
    apart = set(numbers.columns[(highs[:-1] < lows[1:]).all(axis=0)])
    ordered = np.sort(numbers.to_numpy(), axis=0)
    repeating = (np.diff(ordered, axis=0) > 0).sum(axis=0) < len(y) / 2
    for name in data.table.columns.difference(numbers.columns[~repeating].difference(apart), sort=False):
        values = data.table[name]
        chances = [_log_chance_of_purity(one, y, groups) for one in (values, values.isna())]
        if name in apart:
            sizes = pd.Series(groups)[values.notna()].groupby(y[values.notna()]).nunique().to_numpy()
            chances.append(gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(sizes.sum() + 1))
        if min(chances) < bar:
            yield name


def find_label_columns(data: Dataset, keep: Collection[str]) -> Dataset:
    """Such a column is nearly always the label again, so it is a problem until the user keeps or drops it."""
    if data.table.columns.empty or len(data.classes) < 2:
        return data
    for name in _separating(data):
        if key(name) in map(key, keep):
            data = data.noting("shortcut", f"The column {name} alone separates the classes, and was kept as asked.")
        else:
            problem = (
                f"The column {name!r} alone predicts the label without an error, so it may be the label again. Leave "
                f'it out with --ignore "{name}", or keep it with --keep "{name}".'
            )
            data = replace(data, problems=(*data.problems, problem))
    return data


def _held_out_auc(columns: pd.DataFrame, y: np.ndarray, folds: np.ndarray) -> float:
    """Of a small tree on numbers, or of each category's class shares."""
    classes, aucs = y.max() + 1, []
    for split in splits_of(folds):
        if columns.select_dtypes("number").shape[1]:
            tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=max(3, len(y) // 50), random_state=0)
            x = columns.to_numpy(float)
            p = tree.fit(x[split.train], y[split.train]).predict_proba(x[split.test])
        else:
            levels = pd.factorize(columns.iloc[:, 0], use_na_sentinel=False)[0]
            counts = np.tile(np.bincount(y[split.train]) / len(split.train), (levels.max() + 1, 1))
            np.add.at(counts, (levels[split.train], y[split.train]), 1)
            p = (counts / counts.sum(axis=1, keepdims=True))[levels[split.test]]
        aucs += [auc(y[split.test] == one, p[:, one]) for one in range(classes)]
    return float(np.nanmean(aucs))


def _sites_differ(data: Dataset) -> bool:
    """Whether the classes' shares differ between the sites by much, and by more than chance. Each group counts once."""
    lines = data.samples.drop_duplicates(["group", "site", "label"])
    if min((counts := pd.crosstab(lines["site"], lines["label"]).to_numpy()).shape) < 2:
        return False
    return bool(chi2_contingency(counts).pvalue < 0.01 and association(counts) >= _SHORTCUT_ASSOCIATION)


def note_shortcuts(data: Dataset, folds: np.ndarray) -> Dataset:
    """Note each thing that predicts the label although it is no sign of disease."""
    y, samples = data.y, data.samples
    # Three standard errors of an AUC that is pure chance, in the rarest class.
    rarest = pd.Series(data.groups).groupby(y).nunique().min()
    bar = min(max(_SHORTCUT_AUC, 0.5 + 3 / np.sqrt(12 * rarest)), 0.95)
    risk = "so a model may learn that and not the disease."
    suspects = {"Image size": ["width", "height"], "File type": ["format"], "The source of the data": ["source"]}
    for name, columns in suspects.items():
        if (found := samples.filter(columns)).nunique().max() > 1 and (area := _held_out_auc(found, y, folds)) >= bar:
            data = data.noting("shortcut", f"{name} alone predicts the label (AUC {area:.2f}), {risk}")
    if "site" in samples and _sites_differ(data):
        data = data.noting("shortcut", f"The site predicts the label, {risk} See the results for each site.")
    for name, values in data.covariates.items():
        # A study has a row for the covariates, and the only figure for them is that row's.
        if values.nunique() > 1 and _held_out_auc(values.to_frame(), y, folds) >= bar:
            text = f"The covariate {name} alone predicts the label, {risk}"
            if pd.api.types.is_numeric_dtype(values):
                medians = values.groupby(samples["label"]).median()
                text += f" Its median: {', '.join(f'{value:g} in {label}' for label, value in medians.items())}."
            data = data.noting("confounder", text)
    return data
