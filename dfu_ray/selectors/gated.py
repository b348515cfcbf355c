"""What both dropout selectors share: their schedule, their scores and their cut."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dfu_ray.selectors.base import COUNT, POSITIVE, RankingSelector
from dfu_ray.selectors.gate_network import Gate, GatedNetwork
from dfu_ray.training import Schedule, batch_sizes, train

_MOST_LR_SCALE = 20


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
    def _gate(self, samples: int, columns: int) -> Gate: ...

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        batches = len(batch_sizes(len(x), self.batch_size))
        epochs = min(self.epochs, max(self.max_steps // batches, 5))
        paper_steps = 500 * 7
        lr_scale = np.clip(paper_steps / (epochs * batches), 1, _MOST_LR_SCALE) if epochs < self.epochs else 1
        # More threads only slow down products this small.
        with threadpool_limits(1), np.errstate(divide="ignore"):
            self.network_, self.history_ = train(
                lambda: GatedNetwork(self._gate(*x.shape), len(self.classes_), self.threshold, float(lr_scale)),
                x,
                y,
                Schedule(epochs, self.batch_size, self.lr),
                self.random_state,
                torch.device("cpu"),
            )
        return 1 - self.network_.gate.drop_rate()

    def _passes(self, scores: np.ndarray) -> np.ndarray:
        return 1 - scores < self.threshold

    def sparse_predict(self, X: np.ndarray) -> np.ndarray:
        """The classes that the network itself gives, with the dropped features set to zero."""
        return self.classes_[self.network_.logits(X * self.get_support()).argmax(axis=1)]
