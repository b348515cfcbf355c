"""Recipes as imbalanced-learn pipelines, which resample in `fit` only."""

from typing import Any, Self

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import Pipeline
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from dfu_ray.fitting.predictor import dense


def oversampler(y: np.ndarray, seed: int) -> Any:
    """SMOTE, with as many of its five neighbours as the rarest class has. A lone sample can only be repeated."""
    neighbours = min(5, int(np.unique(y, return_counts=True)[1].min()) - 1)
    return SMOTE(k_neighbors=neighbours, random_state=seed) if neighbours else RandomOverSampler(random_state=seed)


class _Nested(TransformerMixin, BaseEstimator):
    """imbalanced-learn refuses a pipeline as a step of its own."""

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.transformer_ = clone(self.transformer)
        self.transformer_.fit(X, y)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return dense(self.transformer_.transform(X))


def pipeline(
    estimator: Any, y: np.ndarray, *, scale: bool, balance: bool, seed: int, transformer: Any = None
) -> Pipeline:
    """Impute, scale, transform, balance, then `estimator`."""
    return Pipeline(
        [
            ("impute", SimpleImputer(keep_empty_features=True)),
            ("scale", StandardScaler() if scale else "passthrough"),
            ("transform", "passthrough" if transformer is None else _Nested(transformer)),
            ("balance", oversampler(y, seed) if balance else "passthrough"),
            ("estimator", estimator),
        ]
    )


def preparation(fitted: Pipeline) -> dict[str, np.ndarray]:
    """What a fitted pipeline does to a sample first. SMOTE, which holds samples, is left behind."""
    fill, scaler = fitted["impute"].statistics_.astype(np.float64), fitted["scale"]
    if scaler == "passthrough":
        return {"fill": fill, "mean": np.zeros_like(fill), "scale": np.ones_like(fill)}
    return {"fill": fill, "mean": scaler.mean_, "scale": scaler.scale_}
