"""Whether stated probabilities can be taken as risks: their calibration, and the decisions that follow from them."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from dfu_ray.stats.influence import Design
from dfu_ray.stats.intervals import LEVEL, share_among

THRESHOLDS = np.arange(1, 20) / 20
_SUREST, _MOST_STEPS = 1e-12, 50


def at_prevalence(p: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From probabilities for equally common classes to those for the classes' shares in `y`."""
    weighed = p * np.bincount(y, minlength=p.shape[1])
    return weighed / weighed.sum(axis=1, keepdims=True).clip(_SUREST)


def _logistic(x: np.ndarray, offset: np.ndarray | float, y: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The last column's coefficient, and its standard error between groups. NaN where no finite one fits best."""
    beta = np.zeros(x.shape[1])

    def loss(beta: np.ndarray) -> float:
        return float(np.logaddexp(0, np.where(y, -1, 1) * (x @ beta + offset)).sum())

    for _ in range(_MOST_STEPS):
        p = expit(x @ beta + offset)
        inverse = np.linalg.pinv((x.T * p * (1 - p)) @ x)
        if np.abs(step := inverse @ x.T @ (y - p)).max() < 1e-8:
            by_group = np.bincount(groups, (x @ inverse[-1]) * (y - p))
            return float(beta[-1]), float(np.sqrt(by_group @ by_group))
        beta = next((new for halved in range(40) if loss(new := beta + step / 2**halved) <= loss(beta)), beta)
    return np.nan, np.nan


def calibration_line(
    is_positive: np.ndarray, p: np.ndarray, groups: np.ndarray, folds: np.ndarray, inflation: float
) -> dict[str, tuple[float, float, float, float]]:
    """The slope of the outcome on the logit of `p`, and the intercept with that slope held at 1.

    Each comes with its standard error and its interval. One fold is too few samples, so the folds are pooled.
    """
    z, ones, groups = logit(p.clip(_SUREST, 1 - _SUREST)), np.ones((len(p), 1)), pd.factorize(groups)[0]
    found = dict.fromkeys(("calibration_slope", "calibration_intercept"), (np.nan, np.nan))
    if is_positive.any() and not is_positive.all():
        found["calibration_intercept"] = _logistic(ones, z, is_positive, groups)
        overlap = z[is_positive].min() < z[~is_positive].max() and z[~is_positive].min() < z[is_positive].max()
        if overlap and pd.Series(z).groupby(folds).nunique().max() > 1:
            found["calibration_slope"] = _logistic(np.column_stack([ones, z]), 0, is_positive, groups)
    width = ndtri((1 + LEVEL) / 2) * np.sqrt(inflation)
    return {
        name: (value, error, value - width * error, value + width * error) for name, (value, error) in found.items()
    }


def reliability(happened: np.ndarray, p: np.ndarray, groups: np.ndarray, bins: int, inflation: float) -> pd.DataFrame:
    """In bins of about equal size: the mean `stated` probability, and the `observed` share with its interval."""
    places, design = np.searchsorted(np.quantile(p, np.arange(1, bins) / bins), p), Design(groups)
    lines = [
        (p[places == one].mean(), *share_among(happened, places == one, design, inflation)) for one in np.unique(places)
    ]
    return pd.DataFrame(lines, columns=["stated", "observed", "ci_low", "ci_high"])


def over_thresholds(is_positive: np.ndarray, p: np.ndarray, groups: np.ndarray, inflation: float) -> pd.DataFrame:
    """A sample is called positive from each of `THRESHOLDS`."""
    design, lines = Design(groups), []
    for threshold in THRESHOLDS:
        called, line = p >= threshold, {"threshold": float(threshold)}
        shares = {"sensitivity": is_positive, "specificity": ~is_positive, "ppv": called, "npv": ~called}
        for name, among in shares.items():
            ends = share_among(called == is_positive, among, design, inflation)
            line |= dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), ends, strict=True))
        lines.append(line)
    return pd.DataFrame(lines)


def net_benefit(is_positive: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Vickers and Elkin's, at each of `THRESHOLDS`: true positives, less false ones weighed by the threshold's odds."""
    called = p[:, None] >= THRESHOLDS
    return (called[is_positive].sum(axis=0) - called[~is_positive].sum(axis=0) * THRESHOLDS / (1 - THRESHOLDS)) / len(p)
