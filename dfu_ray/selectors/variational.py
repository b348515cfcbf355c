"""Ranking by variational dropout."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from dfu_ray.selectors.gated import Gate, GatedSelector

K1, K2, K3 = 0.63576, 1.8732, 1.48695


def kl_divergence(log_alpha: Tensor) -> Tensor:
    """Molchanov et al.'s approximation of each weight's KL divergence from the log-uniform prior."""
    return K1 - K1 * torch.sigmoid(K2 + K3 * log_alpha) + 0.5 * softplus(-log_alpha)


class VariationalGate(Gate):
    """Multiplies each input by a weight from N(θ, σ²); α = σ² / θ² is its share of noise."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.rows = rows
        self.theta = nn.Parameter(torch.randn(columns))
        self.log_sigma = nn.Parameter(torch.randn(columns) * 0.01)

    def log_alpha(self) -> Tensor:
        return (2 * self.log_sigma - (self.theta.square() + 1e-12).log()).clamp(-10, 10)

    def drop_rate(self) -> Tensor:
        return self.log_alpha().sigmoid()  # α / (1 + α)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x * self.theta
        return x * torch.addcmul(self.theta, self.log_sigma.exp(), torch.randn_like(x))  # Eq. 2

    def objective(self, fit: Tensor, weight: float) -> Tensor:
        return self.rows * fit + weight * kl_divergence(self.log_alpha()).sum()  # Eq. 5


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

    def _gate(self, rows: int, columns: int) -> Gate:
        return VariationalGate(rows, columns)
