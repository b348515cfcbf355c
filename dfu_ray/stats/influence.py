"""How much each group sways each metric. The squares of these influences add up to the metric's sampling variance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfu_ray.stats.metrics import ratio, squared_errors


@dataclass(frozen=True)
class Influence:
    """`by_group` sums to about 0. `grain` is one over the effective number of groups that the metric rests on."""

    by_group: np.ndarray
    grain: float

    @property
    def variance(self) -> float:
        return float(self.by_group @ self.by_group)

    def __add__(self, other: Influence) -> Influence:
        return Influence(self.by_group + other.by_group, max(self.grain, other.grain))

    def __mul__(self, factor: float) -> Influence:
        return Influence(self.by_group * factor, self.grain)

    def __sub__(self, other: Influence) -> Influence:
        return self + other * -1


class Design:
    """The fold and the group of each sample. A metric is computed in each fold, and then averaged."""

    def __init__(self, groups: np.ndarray, folds: np.ndarray | None = None) -> None:
        self.groups = pd.factorize(groups, sort=True)[0]
        self.folds = np.zeros(len(groups), int) if folds is None else pd.factorize(folds)[0]

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self.folds, column) for column in values.T])

    def of_ratio(self, above: np.ndarray, below: np.ndarray) -> Influence:
        """For sum(above) / sum(below), averaged over the folds and over any columns."""
        above, below = (np.asarray(one, float).reshape(len(self.groups), -1) for one in (above, below))
        totals = self._totals(below)
        # A fold that lacks a class has no say in that class's figure.
        means = ratio(ratio(self._totals(above), totals).sum(axis=0), np.count_nonzero(totals, axis=0))
        weights = ratio(np.ones_like(totals), totals * np.count_nonzero(totals))[self.folds]
        shares = np.bincount(self.groups, (below * weights).sum(axis=1))
        by_group = np.bincount(self.groups, ((above - means * below) * weights).sum(axis=1))
        return Influence(by_group, float(shares @ shares) or 1.0)

    def of_mean(self, values: np.ndarray) -> Influence:
        return self.of_ratio(values, np.ones(len(values)))

    def of_auc(self, own: np.ndarray, scores: np.ndarray) -> Influence:
        """DeLong's placement values. Both arguments have a column for each class."""
        placements, paired = np.zeros(scores.shape), np.zeros(scores.shape, bool)
        for fold in range(self.folds.max() + 1):
            here = np.flatnonzero(self.folds == fold)
            for column in range(scores.shape[1]):
                positives, negatives = here[own[here, column]], here[~own[here, column]]
                paired[here, column] = len(positives) and len(negatives)
                placements[positives, column] = _beats(scores[positives, column], scores[negatives, column])
                placements[negatives, column] = _beats(-scores[negatives, column], -scores[positives, column])
        first, second = (self.of_ratio(placements * side, side) for side in (own & paired, ~own & paired))
        return first + second

    def of_mcc(self, true: np.ndarray, called: np.ndarray) -> Influence:
        """The delta method, for the correlation between two one-hot tables."""
        true, called = true - true.mean(axis=0), called - called.mean(axis=0)
        both, first, second = ((a * b).sum(axis=1) for a, b in ((true, called), (true, true), (called, called)))
        if not (spread := np.sqrt(first.mean() * second.mean())):
            return self.of_mean(both)
        return self.of_mean((both - both.mean() / 2 * (first / first.mean() + second / second.mean())) / spread)


def _beats(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of `others` below each score, ties counting half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / max(
        2 * len(others), 1
    )


def influences(
    design: Design, y: np.ndarray, predicted: np.ndarray, p: np.ndarray, positive: int | None
) -> dict[str, Influence]:
    """For each of the figures that `metrics.measure` gives."""
    every, present = np.arange(p.shape[1]), np.unique(y)
    true, called = y[:, None] == every, predicted[:, None] == every
    scored = present if positive is None else [positive]
    own, named = true[:, scored], called[:, scored]
    return {
        "accuracy": design.of_mean(y == predicted),
        "sensitivity": design.of_ratio(own & named, own),
        "precision": design.of_ratio(own & named, named),
        "specificity": design.of_ratio(~own & ~named, ~own),
        "f1": design.of_ratio(2 * (own & named), 1 * own + named),
        "auc": design.of_auc(own, p[:, scored]),
        "balanced_accuracy": design.of_ratio((true & called)[:, present], true[:, present]),
        "mcc": design.of_mcc(true, called),
        "log_loss": design.of_mean(-np.log(p[true].clip(np.finfo(float).eps))),
        "brier": design.of_mean(squared_errors(y, p)),
    }
