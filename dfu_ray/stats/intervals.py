"""Intervals and paired tests for cross-validated scores, and the bootstrap for an outside test set."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
RESAMPLES = 1000


def _corrected_error(scores: np.ndarray) -> float:
    """Nadeau and Bengio's standard error. Folds share training rows, so the plain one is too small."""
    folds = len(scores)
    return float(np.sqrt((1 / folds + 1 / (folds - 1)) * scores.var(ddof=1)))


def corrected_interval(scores: np.ndarray) -> tuple[float, float]:
    half = stdtrit(len(scores) - 1, (1 + LEVEL) / 2) * _corrected_error(scores)
    return scores.mean() - half, scores.mean() + half


def corrected_p(differences: np.ndarray) -> float:
    """The two-sided p of the corrected t test that fold-by-fold differences have mean zero."""
    mean, error = abs(differences.mean()), _corrected_error(differences)
    if error < 1e-12:
        return float(mean < 1e-12)
    return float(2 * stdtr(len(differences) - 1, -mean / error))


def holm(p: np.ndarray) -> np.ndarray:
    """p values adjusted for having made all these tests."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def draws_of_groups(groups: np.ndarray, seed: int = 0) -> Iterator[np.ndarray]:
    """How many times each row is in a draw of the groups with replacement, for many draws."""
    rng, count = np.random.default_rng(seed), groups.max() + 1
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[groups]


def bootstrap(
    figures: Callable[[np.ndarray], dict[str, float]], groups: np.ndarray, seed: int = 0
) -> list[dict[str, float]]:
    """`figures` of the rows of groups drawn with replacement, many times. `groups` are numbered from 0."""
    return [figures(np.repeat(np.arange(len(groups)), times)) for times in draws_of_groups(groups, seed)]
