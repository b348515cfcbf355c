"""Pruning of features that repeat a better one."""

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from dfu_ray.selectors.base import RankingSelector


def single_feature_auc(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The AUC of a logistic model on each column alone, averaged over the classes.

    Such a model is monotone in its column and rises towards the class with the higher mean, so none has to be fitted.
    """
    ranks = rankdata(x, axis=0)
    aucs = []
    for target in np.unique(y):
        own = y == target
        rising = (ranks[own].mean(axis=0) - (own.sum() + 1) / 2) / (~own).sum()
        aucs.append(np.where(x[own].mean(axis=0) >= x[~own].mean(axis=0), rising, 1 - rising))
    return np.mean(aucs, axis=0)


class CorrelationSelector(RankingSelector):
    """Drops a feature whose absolute Pearson r with a better one, by single-feature AUC, is above `threshold`.

    Its score is 1 minus the largest such r. Constant features score 0. With `top_k`, it keeps the features with the
    best AUC, and takes those that it would drop last.
    """

    ranks_balanced = False

    def __init__(self, threshold: float = 0.95, *, top_k: int | None = None) -> None:
        self.threshold = threshold
        self.top_k = top_k

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        self.aucs_ = single_feature_auc(x, y)
        order = np.argsort(-self.aucs_, kind="stable")
        unit = normalize((x - x.mean(axis=0, dtype=np.float64))[:, order], axis=0)
        largest = np.empty(len(order))
        for block in gen_batches(len(order), 1024):
            r = np.abs(unit[:, block].T @ unit[:, : block.stop])
            largest[order[block]] = np.tril(r, block.start - 1).max(axis=1)
        return np.where(np.ptp(x, axis=0) > 0, 1 - largest.clip(max=1), 0)

    def ranking(self) -> dict[str, np.ndarray]:
        return super().ranking() | {"aucs": self.aucs_}

    def cut(self, ranking: dict[str, np.ndarray]) -> np.ndarray:
        # Being unlike the others is what noise is best at, so it cannot be the order.
        return super().cut({"scores": ranking["aucs"] + self._passes(ranking["scores"])} if self.top_k else ranking)

    def _passes(self, scores: np.ndarray) -> np.ndarray:
        return 1 - scores <= self.threshold
