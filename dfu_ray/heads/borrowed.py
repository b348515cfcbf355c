"""Any scikit-learn classifier as a head."""

from typing import Any

import numpy as np
from sklearn.base import clone

from dfu_ray.heads.base import Head, two_sided

# Trees and neighbours give probabilities of exactly 0, whose logarithm would swamp the calibration.
_LEAST_PROBABILITY = 1e-3


class BorrowedHead(Head):
    """Its logits are the estimator's decision function, or else the logarithms of its probabilities."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(x, y)
        return {}

    def _logits(self, x: np.ndarray) -> np.ndarray:
        estimator, classes = self.estimator_, len(self.classes_)
        pairwise = classes > 2 and "ovo" in estimator.get_params().values()
        if hasattr(estimator, "decision_function") and not pairwise:
            return two_sided(np.asarray(estimator.decision_function(x), float).reshape(len(x), -1)).clip(-1e6, 1e6)
        if hasattr(estimator, "predict_proba"):
            return np.log(np.asarray(estimator.predict_proba(x), float) + _LEAST_PROBABILITY)
        return np.eye(classes)[np.ravel(estimator.predict(x)).astype(int)]
