"""A row's held-out predictions by covariate: within subgroups, and among subjects of similar age."""

import numpy as np
import pandas as pd

from dfu_ray.stats.influence import Design
from dfu_ray.stats.intervals import CROSS_VALIDATED, share_among, share_interval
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


def subgroup_figures(
    y: np.ndarray,
    predicted: np.ndarray,
    p: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray,
    positive: int | None,
    inflation: float,
) -> dict[str, tuple[float, float, float]]:
    """Each metric with the ends of its interval. Too few samples share a fold for a mean over the folds."""
    design, right = Design(groups), y == predicted
    among = {"accuracy": np.ones(len(y), bool)}
    among |= {} if positive is None else {"sensitivity": y == positive, "specificity": y != positive}
    figures = {name: share_among(right, own, design, inflation) for name, own in among.items()}
    area, swayed = auc_within_folds(y, p, folds), Design(groups, folds).of_auc(y[:, None] == np.arange(p.shape[1]), p)
    return figures | {"auc": (area, *share_interval(area, swayed, inflation))}


def auc_at_similar_age(
    is_positive: np.ndarray,
    scores: np.ndarray,
    ages: np.ndarray,
    folds: np.ndarray,
    groups: np.ndarray,
    inflation: float = CROSS_VALIDATED,
) -> dict[str, float]:
    """How often a positive outscores a negative of its fold and of similar age."""
    wins, pairs = np.zeros((2, len(groups)))
    for fold in np.unique(folds):
        positives, negatives = (np.flatnonzero((folds == fold) & (is_positive == side)) for side in (True, False))
        close = np.abs(ages[positives, None] - ages[negatives]) <= YEARS
        won = close * (np.sign(scores[positives, None] - scores[negatives]) + 1) / 2
        for total, table in ((wins, won), (pairs, close)):
            total[positives], total[negatives] = table.sum(axis=1), table.sum(axis=0)
    counts = {"positives": int((pairs[is_positive] > 0).sum()), "negatives": int((pairs[~is_positive] > 0).sum())}
    share = low = high = np.nan
    if pairs.any():
        first, second = (Design(groups).of_ratio(wins * side, pairs * side) for side in (is_positive, ~is_positive))
        low, high = share_interval(share := wins.sum() / pairs.sum(), first + second, inflation)
    return {"pairs": round(pairs.sum() / 2), **counts, "auc": share, "ci_low": low, "ci_high": high}
