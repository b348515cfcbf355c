"""Differences in AUC between recipes on the same folds, with intervals that hold for all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfu_ray.stats.influence import Design, Influence
from dfu_ray.stats.intervals import paired_test
from dfu_ray.stats.metrics import auc, defined_mean


@dataclass(frozen=True)
class AucScores:
    by_fold: np.ndarray
    influence: Influence
    repeats: int = 1

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.by_fold))


def auc_scores(
    scores: Sequence[np.ndarray], y: Sequence[np.ndarray], groups: Sequence[np.ndarray], repeats: int = 1
) -> AucScores:
    """Each argument has an array for each fold. Of two classes, one's AUC is also the other's."""
    classes = np.arange(count) if (count := scores[0].shape[1]) > 2 else np.array([1])
    by_fold = [
        defined_mean(np.array([auc(own == at, one[:, at]) for at in classes]))
        for one, own in zip(scores, y, strict=True)
    ]
    design = Design(np.concatenate(groups), np.repeat(np.arange(len(y)), list(map(len, y))))
    return AucScores(
        np.array(by_fold), design.of_auc(np.concatenate(y)[:, None] == classes, np.vstack(scores)[:, classes]), repeats
    )


def simultaneous_differences(pairs: Sequence[tuple[AucScores, AucScores]]) -> list[tuple[float, float, float]]:
    """Each pair's first less its second, with the ends of Bonferroni's interval."""
    return [
        (
            one.mean - other.mean,
            *paired_test(one.by_fold - other.by_fold, one.influence - other.influence, len(pairs), one.repeats)[:2],
        )
        for one, other in pairs
    ]
