"""Ranking by L1-penalised logistic regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from dfu_ray.selectors.base import POSITIVE, RankingSelector


class LassoSelector(RankingSelector):
    """Scores a feature by its absolute coefficient, summed over one-against-the-rest models. Scale the features first.

    `threshold` is the share of the total score to keep; at 1, every feature with a coefficient stays.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RankingSelector._parameter_constraints | {"C": [POSITIVE]}

    def __init__(
        self, threshold: float = 1.0, *, top_k: int | None = None, C: float = 1.0, random_state: int | None = None
    ) -> None:
        self.threshold = threshold
        self.top_k = top_k
        self.C = C
        self.random_state = random_state

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        lasso = LogisticRegression(C=self.C, l1_ratio=1, solver="liblinear", tol=1e-3, random_state=self.random_state)
        self.model_ = OneVsRestClassifier(lasso).fit(x, y)
        return np.sum([np.abs(one.coef_[0]) for one in self.model_.estimators_], axis=0)

    def sparse_predict(self, X: np.ndarray) -> np.ndarray:
        """The classes that the sparse model itself gives."""
        return self.classes_[self.model_.predict(X)]
