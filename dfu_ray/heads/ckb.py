"""The class-knowledge-bank classifier."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils._param_validation import StrOptions
from torch.nn.functional import normalize

from dfu_ray.heads.banks import BankNetwork, Banks
from dfu_ray.heads.neural import COUNT, POSITIVE, NeuralHead


class CKBClassifier(NeuralHead):
    """Scores a row by its cosine to each class's bank of learnt units. The defaults are the paper's recipe.

    With the paper's mean pooling a bank acts as one prototype, whatever its size. With `pooling="logmeanexp"` the
    nearest units count most, the more so the lower `temperature` is. `tokens` gives each column's token, for
    encoders such as distilled DeiT: each token gets a projection and banks of its own, and their logits are summed.

    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[(-5, 0), (5, 0), (0, 9)], random_state=0)
    >>> CKBClassifier(bank_size=8, random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = NeuralHead._parameter_constraints | {
        "bank_size": [COUNT],
        "pooling": [StrOptions({"mean", "logmeanexp"})],
        "temperature": [POSITIVE],
        "projection": ["boolean"],
    }

    def __init__(
        self,
        bank_size: int = 64,
        *,
        pooling: str = "mean",
        temperature: float = 0.1,
        projection: bool = True,
        width: int = 512,
        epochs: int = 20,
        batch_size: int = 64,
        lr: float = 5e-4,
        weight_decay: float = 0.01,
        decay_every: int = 2,
        tokens: Sequence[int] | None = None,
        bfloat16: bool = True,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.bank_size = bank_size
        self.pooling = pooling
        self.temperature = temperature
        self.projection = projection
        self.width = width
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.weight_decay = weight_decay
        self.decay_every = decay_every
        self.tokens = tokens
        self.bfloat16 = bfloat16
        self.device = device
        self.random_state = random_state

    def _build(self) -> BankNetwork:
        width = self.width if self.projection else None
        temperature = self.temperature if self.pooling == "logmeanexp" else None
        return BankNetwork(
            self._token_of_column(),
            lambda columns: Banks(columns, width, len(self.classes_), self.bank_size, temperature),
        )

    def embed(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The rows (n x D) and the units (classes x M x D) in the banks' space, tokens side by side, at unit length."""
        x = torch.tensor(self._rows(X))
        with torch.no_grad():
            parts = [
                (banks.represent(columns), normalize(banks.units, dim=2)) for banks, columns in self.network().inputs(x)
            ]
        rows, units = (normalize(torch.cat(side, dim=-1), dim=-1).numpy() for side in zip(*parts, strict=True))
        return rows, units
