"""Ranking by a random forest."""

from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from dfu_ray.selectors.base import COUNT, RankingSelector


class ForestSelector(RankingSelector):
    """Scores a feature by its impurity importance. `threshold` is the share of the total importance to keep.

    Each tree draws at most `max_rows` samples, which bounds the time on large tables.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RankingSelector._parameter_constraints | {
        "trees": [COUNT],
        "max_rows": [COUNT],
    }

    def __init__(
        self,
        threshold: float = 0.9,
        *,
        top_k: int | None = None,
        trees: int = 250,
        max_rows: int = 2000,
        random_state: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.top_k = top_k
        self.trees = trees
        self.max_rows = max_rows
        self.random_state = random_state

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        samples = self.max_rows if len(x) > self.max_rows else None
        forest = RandomForestClassifier(self.trees, max_samples=samples, random_state=self.random_state)
        return forest.fit(x, y).feature_importances_
