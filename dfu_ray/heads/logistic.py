"""Logistic regression."""

from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils._param_validation import Interval

from dfu_ray.heads.base import Head, two_sided


class LogisticClassifier(Head):
    """Multinomial logistic regression with an L2 penalty; a smaller `C` is a stronger penalty."""

    _parameter_constraints: ClassVar = {"C": [Interval(Real, 0, None, closed="neither")]}

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        fitted = LogisticRegression(C=self.C, max_iter=1000).fit(x, y)
        return {"weights": fitted.coef_, "bias": fitted.intercept_}

    def _logits(self, x: np.ndarray) -> np.ndarray:
        return two_sided(x @ self.state_["weights"].T + self.state_["bias"])
