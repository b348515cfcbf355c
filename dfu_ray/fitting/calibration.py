"""From logits to probabilities and decisions, learnt on inner held-out scores."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

# A head that is no better than chance is flattened, but never turned round: its ranking stays its own.
_LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × logits + offsets). Without offsets, the largest logit stays the most probable class.

    With a `covariate_slope`, the covariates' own logits stand to the right of the head's, and are added at that weight.
    """

    slope: float
    offsets: list[float]
    covariate_slope: float | None = None

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        own, beside = np.hsplit(logits, [len(self.offsets)])
        return softmax(
            self.slope * own + self.offsets + (self.covariate_slope * beside if self.covariate_slope else 0), axis=1
        )

    def balanced(self, y: np.ndarray) -> Calibration:
        """Learnt on the classes `y`, but for data in which all classes are equally common."""
        return replace(self, offsets=(self.offsets - np.log(np.bincount(y) / len(y))).tolist())


def log_loss(p: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(p[np.arange(len(y)), y].clip(1e-15)).mean())


def calibrate(logits: np.ndarray, y: np.ndarray, with_offsets: bool, sources: int = 1) -> Calibration:
    """The calibration of greatest likelihood. Targets are softened as Platt's are, so perfect scores stay finite."""
    # Sources x classes x samples: NumPy sums long lines far faster than short ones.
    z = np.ascontiguousarray(logits.T).reshape(sources, -1, len(y))
    z = z - z.mean(axis=1, keepdims=True)
    spreads, classes = np.array([one.std() or 1.0 for one in z]), z.shape[1]
    z = z.reshape(sources, -1) / spreads[:, None]
    counts = np.bincount(y, minlength=classes)[y]
    targets = (np.eye(classes).take(y, axis=1) * counts + 1) / (counts + classes)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax((parameters[:sources] @ z).reshape(classes, -1) + parameters[sources:, None], axis=0)
        error = (np.exp(log_p) - targets) / len(y)
        return -(targets * log_p).sum() / len(y), np.append(z @ error.ravel(), error.sum(axis=1))

    bounds = [(_LEAST_SLOPE, None), (0, None)][:sources] + [(None, None) if with_offsets else (0, 0)] * classes
    best = minimize(loss, np.append(np.ones(sources), np.zeros(classes)), jac=True, bounds=bounds, method="L-BFGS-B").x
    slope, *beside = (best[:sources] / spreads).tolist()
    return Calibration(slope, best[sources:].tolist(), *beside)


def threshold_for(sensitivity: float, positive_scores: np.ndarray) -> float:
    """The highest threshold that a new positive reaches with probability `sensitivity` or more.

    A new score falls below the k-th smallest of n with probability k / (n + 1). With too few scores, it is the
    smallest.
    """
    k = int((1 - sensitivity) * (len(positive_scores) + 1) + 1e-9)
    return float(np.sort(positive_scores)[max(k - 1, 0)])


def decide(p: np.ndarray, positive: int | None, threshold: float | None) -> np.ndarray:
    """The most probable class or, with a threshold, the positive class wherever its probability reaches it."""
    if threshold is None or positive is None:
        return p.argmax(axis=1)
    return np.where(p[:, positive] >= threshold, positive, 1 - positive)
