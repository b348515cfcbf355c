"""What both dropout selectors share: a small network behind a learnt gate on each input."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dfu_ray.selectors.base import COUNT, POSITIVE, RankingSelector
from dfu_ray.training import Network, Schedule, batch_sizes, train

# The paper's λ rises by 0.0025 an epoch, and so reaches 1 after 400 of its 500 epochs.
_RAMP = 0.8
_MOST_HASTE = 20


class Gate(nn.Module):
    """Multiplies each input by noise whose strength is learnt."""

    @abstractmethod
    def drop_rate(self) -> Tensor:
        """For each input, from 0 (needed) to 1 (noise)."""

    @abstractmethod
    def objective(self, fit: Tensor, weight: float) -> Tensor:
        """The loss, from the mean cross-entropy `fit` and the penalty's weight λ."""


class GatedNetwork(Network):
    """Fig. 3 of the thermogram paper."""

    def __init__(self, gate: Gate, columns: int, classes: int, threshold: float, haste: float) -> None:
        super().__init__()
        self.gate, self.threshold, self.haste = gate, threshold, haste
        self.layers = nn.Sequential(
            *(nn.Linear(columns, 256), nn.ReLU()),
            *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.2)),
            *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2)),
            nn.Linear(64, classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(self.gate(x))

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        logits = self(x)
        return self.gate.objective(cross_entropy(logits, y), min(progress / _RAMP, 1)), logits

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [(list(self.gate.parameters()), self.haste), (list(self.layers.parameters()), 1.0)]

    def watch(self) -> dict[str, float]:
        with torch.no_grad():
            return {"sparsity": (self.gate.drop_rate() >= self.threshold).float().mean().item()}


class GatedSelector(RankingSelector):
    """Scores a feature by 1 minus its learnt drop rate, and keeps it if that rate is below `threshold` (τ).

    Training stops after `epochs`, or after the last whole epoch within `max_steps` batches. A fit that is left with
    fewer steps than the paper's gets a proportionally faster gate, so that the rates can travel as far.
    """

    epochs: int
    max_steps: int
    batch_size: int
    lr: float
    random_state: int | None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = RankingSelector._parameter_constraints | {
        "epochs": [COUNT],
        "max_steps": [COUNT],
        "batch_size": [COUNT],
        "lr": [POSITIVE],
        "random_state": ["random_state"],
    }

    @abstractmethod
    def _gate(self, rows: int, columns: int) -> Gate: ...

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        batches = len(batch_sizes(len(x), self.batch_size))
        epochs = min(self.epochs, max(self.max_steps // batches, 5))
        paper_steps = 500 * 7
        haste = np.clip(paper_steps / (epochs * batches), 1, _MOST_HASTE) if epochs < self.epochs else 1
        self.network_, self.history_ = train(
            lambda: GatedNetwork(self._gate(*x.shape), x.shape[1], len(self.classes_), self.threshold, float(haste)),
            x,
            y,
            Schedule(epochs, self.batch_size, self.lr),
            self.random_state,
            torch.device("cpu"),
        )
        return 1 - self.network_.double().gate.drop_rate().detach().numpy()

    def _passes(self, scores: np.ndarray) -> np.ndarray:
        return 1 - scores < self.threshold

    def sparse_predict(self, X: np.ndarray) -> np.ndarray:
        """The classes that the network itself gives, with the dropped features set to zero."""
        with torch.no_grad():
            logits = self.network_(torch.tensor(X * self.get_support(), dtype=torch.float64))
        return self.classes_[logits.argmax(1).numpy()]
