"""A row's held-out predictions by covariate: within subgroups, and among subjects of similar age."""

import numpy as np
import pandas as pd

from dfu_ray.stats.intervals import LEVEL, draws_of_groups
from dfu_ray.stats.metrics import auc

FEWEST, MOST_LEVELS = 10, 8
#: Two subjects are of similar age if they are at most this many years apart.
YEARS = 5


def subgroups(values: pd.Series) -> pd.Series:
    """Each sample's subgroup: thirds of a measurement, or else the commonest values, with the rest as one."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_LEVELS:
        by_third = values.groupby(np.searchsorted(values.quantile([1 / 3, 2 / 3]), values))
        bounds = zip(by_third.transform("min"), by_third.transform("max"), strict=True)
        names = pd.Series([f"{low:g} to {high:g}" for low, high in bounds], values.index)
        order = names[values.dropna().sort_values().index].unique()
    else:
        names = values.map(lambda value: value if isinstance(value, str) else f"{value:g}")
        counts = names[values.notna()].value_counts()
        order = counts.index[counts >= FEWEST][:MOST_LEVELS]
        names = names.where(names.isin(order), "(other)")
    levels = list(dict.fromkeys([*order, "(other)", "(missing)"]))
    return names.where(values.notna(), "(missing)").astype(pd.CategoricalDtype(levels))


def auc_within_folds(y: np.ndarray, p: np.ndarray, folds: np.ndarray) -> float:
    """The mean over classes, each against the rest, from pairs that share a fold. NaN if there is no such pair."""
    by_class = []
    for label in range(p.shape[1]):
        parts = [(y[folds == fold] == label, p[folds == fold, label]) for fold in np.unique(folds)]
        pairs = np.array([own.sum() * (~own).sum() for own, _ in parts])
        if pairs.any():
            by_class.append(np.nansum(pairs * [auc(*part) for part in parts]) / pairs.sum())
    return float(np.mean(by_class)) if by_class else np.nan


def interval_of(figures: np.ndarray) -> dict[str, float]:
    """The percentile interval of the bootstrap draws in which a figure exists."""
    low, high = pd.Series(figures, dtype=float).quantile([(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return {"ci_low": low, "ci_high": high}


def auc_at_similar_age(
    is_positive: np.ndarray, scores: np.ndarray, ages: np.ndarray, folds: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    """How often a positive outscores a negative of its fold and of similar age, with a bootstrap over groups."""
    times = np.array([np.ones(len(groups)), *draws_of_groups(groups)], np.float32)
    wins, pairs, paired = np.zeros(len(times)), np.zeros(len(times)), np.zeros(len(groups), bool)
    for fold in np.unique(folds):
        positives, negatives = (np.flatnonzero((folds == fold) & (is_positive == side)) for side in (True, False))
        close = np.abs(ages[positives, None] - ages[negatives]) <= YEARS
        won = close * (np.sign(scores[positives, None] - scores[negatives]) + 1) / 2
        for total, table in ((wins, won), (pairs, close)):
            total += ((times[:, positives] @ table.astype(np.float32)) * times[:, negatives]).sum(axis=1)
        paired[positives[close.any(axis=1)]] = paired[negatives[close.any(axis=0)]] = True
    with np.errstate(invalid="ignore"):
        shares = wins / pairs
    counts = {"positives": (paired & is_positive).sum(), "negatives": (paired & ~is_positive).sum()}
    return {"pairs": round(pairs[0]), **counts, "auc": shares[0], **interval_of(shares[1:])}
