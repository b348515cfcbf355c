"""Ranking by variational dropout."""

import numpy as np
import torch
from scipy.special import expit

from dfu_ray.selectors.gate_network import Gate
from dfu_ray.selectors.gated import GatedSelector

K1, K2, K3 = 0.63576, 1.8732, 1.48695
CLAMP = 10


def kl_divergence(log_alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Molchanov et al.'s approximation of each weight's KL divergence from the log-uniform prior, and its slope."""
    s, keep_rate = expit(K2 + K3 * log_alpha), expit(-log_alpha)
    return K1 * (1 - s) + 0.5 * np.log1p(np.exp(-log_alpha)), K1 * K3 * s * (s - 1) - 0.5 * keep_rate


class VariationalGate(Gate):
    """Multiplies each input by a weight from N(θ, σ²), whose noise is α = σ² / θ². `values` is θ and log σ."""

    def __init__(self, samples: int, columns: int) -> None:
        self.fit_weight = samples  # Eq. 5
        self.values = (torch.randn(2, columns) * torch.tensor([[1], [0.01]])).numpy()

    def _log_alpha(self) -> np.ndarray:
        theta, log_sigma = self.values
        return np.minimum(np.maximum(2 * log_sigma - np.log(theta * theta + 1e-12), -CLAMP), CLAMP)

    def drop_rate(self) -> np.ndarray:
        return expit(self._log_alpha().astype(float))  # α / (1 + α)

    def expected(self) -> np.ndarray:
        return self.values[0]

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        theta, log_sigma = self.values
        self._noise = np.exp(log_sigma) * rng.standard_normal(shape, np.float32)
        return theta + self._noise  # Eq. 2

    def backward(self, upstream: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        theta, log_alpha = self.values[0], self._log_alpha()
        kl, slope = kl_divergence(log_alpha)
        slope *= np.abs(log_alpha) < CLAMP
        slope *= 2 * weight
        for_theta = upstream.sum(axis=0) - slope * theta / (theta * theta + 1e-12)
        return kl.sum(), np.array([for_theta, (upstream * self._noise).sum(axis=0) + slope])


class VariationalDropoutSelector(GatedSelector):
    """Keeps the features whose learnt α / (1 + α) is below `threshold`. Scale the features first."""

    def __init__(
        self,
        threshold: float = 0.9,
        *,
        top_k: int | None = None,
        epochs: int = 500,
        max_steps: int = 4000,
        batch_size: int = 32,
        lr: float = 1e-3,
        random_state: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.top_k = top_k
        self.epochs = epochs
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.lr = lr
        self.random_state = random_state

    def _gate(self, samples: int, columns: int) -> Gate:
        return VariationalGate(samples, columns)
