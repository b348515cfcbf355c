"""The metrics of one set of held-out predictions."""

from typing import Any

import numpy as np

METRICS = (
    "accuracy",
    "sensitivity",
    "precision",
    "specificity",
    "f1",
    "auc",
    "balanced_accuracy",
    "mcc",
    "log_loss",
    "brier",
)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where `below` is."""
    above, below = np.asarray(above), np.asarray(below)
    return np.divide(above, below, out=np.zeros(above.shape), where=below != 0)


def confusion(y: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    return np.bincount(y * classes + predicted, minlength=classes**2).reshape(classes, classes)


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, ties counting half. NaN without both."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not len(positives) or not len(negatives):
        return np.nan
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def by_class(y: np.ndarray, predicted: np.ndarray, p: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest. A class that is never predicted has precision 0; one that is absent has NaN."""
    counts = confusion(y, predicted, p.shape[1])
    hits, true, called = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    others = len(y) - true
    figures = {
        "sensitivity": ratio(hits, true),
        "precision": ratio(hits, called),
        "f1": ratio(2 * hits, true + called),
        "auc": np.array([auc(y == index, p[:, index]) for index in range(p.shape[1])]),
    }
    specificity = np.where(others > 0, ratio(others - called + hits, others), np.nan)
    return {name: np.where(true > 0, value, np.nan) for name, value in figures.items()} | {"specificity": specificity}


def squared_errors(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Summed over the classes; of two classes, one's. Their mean is the Brier score."""
    return np.square(p - np.eye(p.shape[1])[y]).sum(axis=1) / (2 if p.shape[1] == 2 else 1)


def defined_mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def measure(y: np.ndarray, predicted: np.ndarray, p: np.ndarray, positive: int | None) -> dict[str, float]:
    """All of `METRICS`: for the positive class if there is one, else averaged over the classes that are present."""
    classes = by_class(y, predicted, p)
    counts = confusion(y, predicted, p.shape[1]).astype(float)
    rows, hits, true, called = len(y), counts.trace(), counts.sum(axis=1), counts.sum(axis=0)
    spread = np.sqrt((rows**2 - true @ true) * (rows**2 - called @ called))
    figures = {
        "accuracy": hits / rows,
        "balanced_accuracy": defined_mean(classes["sensitivity"]),
        "mcc": (hits * rows - true @ called) / spread if spread else 0.0,
        "log_loss": -np.log(p[np.arange(rows), y].clip(np.finfo(float).eps)).mean(),
        "brier": squared_errors(y, p).mean(),
    } | {
        name: defined_mean(values[true > 0]) if positive is None else values[positive]
        for name, values in classes.items()
    }
    return {name: float(figures[name]) for name in METRICS}


def predictive_values(sensitivity: Any, specificity: Any, prevalence: float) -> dict[str, Any]:
    """Bayes' rule: how often a positive call is right (ppv), and a negative one (npv), at a prevalence."""
    found, missed = sensitivity * prevalence, (1 - sensitivity) * prevalence
    cleared, alarmed = specificity * (1 - prevalence), (1 - specificity) * (1 - prevalence)
    return {"ppv": ratio(found, found + alarmed)[()], "npv": ratio(cleared, cleared + missed)[()]}
