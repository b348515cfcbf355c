"""What every selector offers: `scores_`, and a cut that is a separate step."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, _fit_context
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """1 for the highest score. Ties go to the earlier column."""
    return np.argsort(np.argsort(-scores, kind="stable")) + 1


class RankingSelector(SelectorMixin, BaseEstimator):
    """Scores every feature, higher being better, then keeps the `top_k` best or else those that pass `threshold`.

    A higher threshold always keeps more, and the best feature is always kept. Changing the cut needs no new fit.
    """

    threshold: float = 1.0
    top_k: int | None = None
    scores_: np.ndarray

    #: Whether a study balances the classes with SMOTE before this selector ranks.
    ranks_balanced = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "threshold": [Interval(Real, 0, 1, closed="right")],
        "top_k": [COUNT, None],
    }

    @abstractmethod
    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The features' scores, from samples `x` with class indices `y`."""

    def _passes(self, scores: np.ndarray) -> np.ndarray:
        """The top features whose scores add up to the fraction `threshold` of the total."""
        order = np.argsort(-scores, kind="stable")
        ahead = np.empty(len(scores))
        ahead[order] = np.cumsum(scores[order]) - scores[order]
        return (ahead < self.threshold * scores.sum()) & (scores > 0)

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Ranking needs two classes or more, but y holds one class.")
        self.scores_ = np.asarray(self._score(X, indices), dtype=np.float64)
        return self

    def ranking(self) -> dict[str, np.ndarray]:
        """All of the fit that `cut` needs."""
        check_is_fitted(self)
        return {"scores": self.scores_}

    def cut(self, ranking: dict[str, np.ndarray]) -> np.ndarray:
        """The mask of the features to keep."""
        ranks = ranks_of(scores := ranking["scores"])
        return ranks <= self.top_k if self.top_k else self._passes(scores) | (ranks == 1)

    def _get_support_mask(self) -> np.ndarray:
        return self.cut(self.ranking())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
