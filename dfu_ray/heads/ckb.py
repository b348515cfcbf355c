"""The class-knowledge-bank classifier."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_X_y
from torch.nn.functional import normalize

from dfu_ray.heads.banks import BankNetwork, Banks
from dfu_ray.heads.neural import COUNT, NOT_NEGATIVE, POSITIVE, NeuralHead
from dfu_ray.heads.new_banks import NewBank, start_from_clusters


class CKBClassifier(NeuralHead):
    """Scores a sample by its cosine to each class's bank of learnt units. The defaults are the paper's recipe.

    With the paper's mean pooling a bank acts as one prototype, whatever its size. With `pooling="logmeanexp"` the
    nearest units count most, the more so the lower `temperature` is. With `start="clusters"` the units start from
    their class's k-means centres. `unit_contrast` and `sample_contrast` weigh two more terms in the loss: one pushes
    units apart, the other draws a class's samples together. `tokens` gives each column's token, for encoders such as
    distilled DeiT: each token gets a projection and banks of its own, and their logits are summed.

    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[(-5, 0), (5, 0), (0, 9)], random_state=0)
    >>> CKBClassifier(bank_size=8, random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = NeuralHead._parameter_constraints | {
        "bank_size": [COUNT],
        "pooling": [StrOptions({"mean", "logmeanexp"})],
        "temperature": [POSITIVE],
        "start": [StrOptions({"random", "clusters"})],
        "unit_contrast": [NOT_NEGATIVE],
        "sample_contrast": [NOT_NEGATIVE],
        "projection": ["boolean"],
    }

    def __init__(
        self,
        bank_size: int = 64,
        *,
        pooling: str = "mean",
        temperature: float = 0.1,
        start: str = "random",
        unit_contrast: float = 0.0,
        sample_contrast: float = 0.0,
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
        self.start = start
        self.unit_contrast = unit_contrast
        self.sample_contrast = sample_contrast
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

    @property
    def holds_samples(self) -> bool:
        return self.start == "clusters" and not self.projection

    def _build(self) -> BankNetwork:
        width = self.width if self.projection else None
        temperature = self.temperature if self.pooling == "logmeanexp" else None
        return BankNetwork(
            self._token_of_column(),
            lambda columns: Banks(columns, width, len(self.classes_), self.bank_size, temperature),
            self.unit_contrast,
            self.sample_contrast,
        )

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        def build() -> BankNetwork:
            network = self._build()
            return start_from_clusters(network, x, y) if self.start == "clusters" else network

        return self._train(build, x, y)

    def add_class(self, X: Any, y: Any) -> Self:
        """Learn a bank for the one class in `y` that is new. The other classes' logits stay exactly as they were.

        `X` also needs some samples of the known classes, from which the new bank learns what it is not.
        """
        x, y = check_X_y(self._checked(X), y)
        classes = unique_labels(self.classes_, y)
        new = np.flatnonzero(~np.isin(classes, self.classes_))
        if len(new) != 1:
            raise ValueError(f"add_class needs one new class in y, but it holds {len(new)}: {classes[new].tolist()}.")
        indices, place = np.searchsorted(classes, y), int(new[0])
        if (indices == place).all():
            raise ValueError(
                "add_class also needs samples of the known classes, or the new bank would claim every sample."
            )
        known = self.network(torch.float32)
        samples = NewBank.samples(known, x)

        def build() -> NewBank:
            network = NewBank(known, place, self.unit_contrast)
            if self.start == "clusters":
                own = samples[indices == place, : -network.known]
                start_from_clusters(network.banks, own, np.zeros(len(own)))
            return network

        learnt = self._train(build, samples, indices)
        names = [name for name in self.state_ if name.endswith(".units")]
        grown = {name: np.insert(self.state_[name], place, learnt[f"banks.{name}"][0], axis=0) for name in names}
        self.state_, self.classes_ = self.state_ | grown, classes
        return self

    def embed(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The samples (n x D) and units (classes x M x D) in the banks' space, tokens side by side, at length 1."""
        x = torch.tensor(self._checked(X))
        with torch.no_grad():
            parts = [
                (banks.represent(columns), normalize(banks.units, dim=2)) for banks, columns in self.network().inputs(x)
            ]
        samples, units = (normalize(torch.cat(side, dim=-1), dim=-1).numpy() for side in zip(*parts, strict=True))
        return samples, units
