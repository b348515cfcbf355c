"""Metrics for ordered grades, which count how far a prediction is off."""

import numpy as np

from dfu_ray.stats.influence import Design, Influence


def _chance(y: np.ndarray, predicted: np.ndarray) -> float:
    """The mean squared difference if grades and predictions had nothing to do with each other."""
    return float(y.var() + predicted.var() + (y.mean() - predicted.mean()) ** 2)


def agreement(y: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Cohen's kappa with quadratic weights, and the mean absolute error in grades."""
    chance = _chance(y, predicted)
    kappa = 1 - np.square(y - predicted).mean() / chance if chance else np.nan
    return {"kappa": float(kappa), "mae": float(np.abs(y - predicted).mean())}


def agreement_influences(design: Design, y: np.ndarray, predicted: np.ndarray) -> dict[str, Influence]:
    """Kappa's is by the delta method."""
    squares, chance = np.square(y - predicted), _chance(y, predicted) or 1.0
    on_chance = y**2 + predicted**2 - 2 * (y * predicted.mean() + predicted * y.mean())
    return {
        "kappa": design.of_mean((squares.mean() / chance * on_chance - squares) / chance),
        "mae": design.of_mean(np.abs(y - predicted)),
    }
