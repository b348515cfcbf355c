"""What every head offers: scikit-learn's contract, logits, and a state that is plain arrays."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, _fit_context
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class Head(ClassifierMixin, BaseEstimator, ABC):
    """A subclass learns `state_` in `_fit`, and computes `_logits` from that state and its settings alone."""

    state_: dict[str, np.ndarray]
    #: A subclass may state its settings' ranges here, as scikit-learn's estimators do.
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}

    @abstractmethod
    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """The state learnt from samples `x` with class indices `y`."""

    @abstractmethod
    def _logits(self, x: np.ndarray) -> np.ndarray: ...

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Fitting needs two classes or more, but y holds one class.")
        self.state_ = self._fit(X, indices)
        return self

    @property
    def holds_samples(self) -> bool:
        """Whether `state_` holds training samples, or points close to them."""
        return False

    def forget_samples(self, x: np.ndarray) -> None:
        """Before it is handed on, put something else in the place of any of the training samples `x` in its state."""

    def restore(self, state: dict[str, np.ndarray], n_features: int, n_classes: int) -> Self:
        """Take on the `state_` of a head that was fitted with the same settings."""
        self.state_, self.n_features_in_, self.classes_ = state, n_features, np.arange(n_classes)
        return self

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)

    def logits(self, X: Any) -> np.ndarray:
        """One score for each sample and class."""
        return self._logits(self._checked(X))

    def decision_function(self, X: Any) -> np.ndarray:
        logits = self.logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the logits. A study calibrates them; on their own they are not calibrated."""
        return softmax(self.logits(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.logits(X).argmax(axis=1)
        return self.classes_[best]


def two_sided(scores: np.ndarray) -> np.ndarray:
    """Logits from a linear model's scores, which for two classes are a single column."""
    return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores
