"""Gradient-boosted trees."""

from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils._param_validation import Interval

from dfu_ray.heads.base import Head, two_sided

_COUNT = Interval(Integral, 1, None, closed="left")
_PARTS = ("value", "feature_idx", "num_threshold", "left", "right", "is_leaf")
# On a wide table, each split looks at about this many columns.
_COLUMNS = 100


class BoostingClassifier(Head):
    """scikit-learn's histogram-based gradient boosting, with its trees kept as plain arrays.

    Args:
        trees: The number of boosting rounds.
        learning_rate: The weight of each round.
        max_depth: The depth of a tree.
        min_samples_leaf: The fewest samples in a leaf. By default a twentieth of them, from 2 to 20.
    """

    _parameter_constraints: ClassVar = {
        "trees": [_COUNT],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_depth": [_COUNT],
        "min_samples_leaf": [_COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        trees: int = 100,
        learning_rate: float = 0.1,
        max_depth: int = 4,
        min_samples_leaf: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.trees = trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        # Early stopping would hold out single samples, and so divide groups.
        fitted = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.trees,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf or int(np.clip(len(x) // 20, 2, 20)),
            l2_regularization=1.0,
            max_features=min(_COLUMNS / x.shape[1], 1.0),
            max_bins=63,
            early_stopping=False,
            random_state=self.random_state,
        ).fit(x, y)
        trees = [tree.nodes for trees in fitted._predictors for tree in trees]
        nodes, roots = np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])])
        state = {part: np.nan_to_num(nodes[part]) for part in _PARTS}
        return state | {"roots": roots.reshape(self.trees, -1), "bias": fitted._baseline_prediction[0]}

    def _logits(self, x: np.ndarray) -> np.ndarray:
        value, feature, threshold, left, right, is_leaf = (self.state_[part] for part in _PARTS)
        scores, samples = np.tile(self.state_["bias"], (len(x), 1)), np.arange(len(x))[:, None]
        for roots in self.state_["roots"]:
            at = np.tile(roots, (len(x), 1))
            for _ in range(self.max_depth):
                child = np.where(x[samples, feature[at]] <= threshold[at], left[at], right[at])
                at = np.where(is_leaf[at], at, roots + child)
            scores += value[at]
        return two_sided(scores)
