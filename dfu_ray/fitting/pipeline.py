"""Recipes as imbalanced-learn pipelines, which resample in `fit` only."""

from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import Pipeline
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler


def oversampler(y: np.ndarray, seed: int) -> Any:
    """SMOTE, with as many of its five neighbours as the rarest class has. A lone row can only be repeated."""
    neighbours = min(5, int(np.unique(y, return_counts=True)[1].min()) - 1)
    return SMOTE(k_neighbors=neighbours, random_state=seed) if neighbours else RandomOverSampler(random_state=seed)


def pipeline(estimator: Any, y: np.ndarray, *, scale: bool, balance: bool, seed: int) -> Pipeline:
    """Impute, scale, balance, then `estimator`."""
    return Pipeline(
        [
            ("impute", SimpleImputer(keep_empty_features=True)),
            ("scale", StandardScaler() if scale else "passthrough"),
            ("balance", oversampler(y, seed) if balance else "passthrough"),
            ("estimator", estimator),
        ]
    )


def preparation(fitted: Pipeline) -> dict[str, np.ndarray]:
    """What a fitted pipeline does to a row before its estimator sees it. SMOTE, which holds rows, is left behind."""
    fill, scaler = fitted["impute"].statistics_.astype(np.float64), fitted["scale"]
    if scaler == "passthrough":
        return {"fill": fill, "mean": np.zeros_like(fill), "scale": np.ones_like(fill)}
    return {"fill": fill, "mean": scaler.mean_, "scale": scaler.scale_}
