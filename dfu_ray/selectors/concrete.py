"""Ranking by concrete dropout."""

import torch
from torch import Tensor, nn

from dfu_ray.selectors.gated import Gate, GatedSelector

TEMPERATURE = 0.5


class ConcreteGate(Gate):
    """Drops each input with a learnt probability ρ, relaxed so that ρ has a gradient."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.logit_rho = nn.Parameter(torch.zeros(columns))

    def drop_rate(self) -> Tensor:
        return self.logit_rho.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x * (1 - self.drop_rate())
        z = torch.sigmoid((self.logit_rho + torch.rand_like(x).logit_(eps=1e-7)) / TEMPERATURE)  # Eq. 3
        return x * (1 - z)

    def objective(self, fit: Tensor, weight: float) -> Tensor:
        return fit + weight * (1 - self.drop_rate()).mean()  # Eq. 8


class ConcreteDropoutSelector(GatedSelector):
    """Keeps the features whose learnt dropout probability ρ is below `threshold`. Scale the features first.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 10))
    >>> selector = ConcreteDropoutSelector(top_k=2, max_steps=1000, random_state=0).fit(X, X[:, 3] * X[:, 7] > 0)
    >>> selector.get_support(indices=True).tolist()
    [3, 7]
    """

    def __init__(
        self,
        threshold: float = 0.9,
        *,
        top_k: int | None = None,
        epochs: int = 500,
        max_steps: int = 4000,
        batch_size: int = 32,
        lr: float = 1e-2,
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
        return ConcreteGate(columns)
