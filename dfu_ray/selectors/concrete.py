"""Ranking by concrete dropout."""

import numpy as np
from scipy.special import expit

from dfu_ray.selectors.gate_network import Gate, sigmoid
from dfu_ray.selectors.gated import GatedSelector

TEMPERATURE = 0.5


class ConcreteGate(Gate):
    """Drops each input with a learnt probability ρ, relaxed so that ρ has a gradient. `values` is logit ρ."""

    def __init__(self, columns: int) -> None:
        self.values = np.zeros(columns, np.float32)

    def drop_rate(self) -> np.ndarray:
        return expit(self.values.astype(float))

    def expected(self) -> np.ndarray:
        return 1 - self.drop_rate()

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        u = rng.random(shape, np.float32)
        self._z = sigmoid((self.values + np.log(u / (1 - u))) / TEMPERATURE)  # Eq. 3
        return 1 - self._z

    def backward(self, upstream: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        kept = expit(-self.values)  # 1 - ρ, whose mean is Eq. 8's penalty
        through_z = (upstream * self._z * (self._z - 1)).sum(axis=0) / TEMPERATURE
        return kept.sum() / len(kept), through_z - weight / len(kept) * kept * (1 - kept)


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

    def _gate(self, samples: int, columns: int) -> Gate:
        return ConcreteGate(columns)
