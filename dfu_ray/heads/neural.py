"""What the CKB paper's two heads share: its training recipe, and a branch for each token."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils._param_validation import Interval
from torch import Tensor, nn

from dfu_ray.hardware import pick_device, within_memory
from dfu_ray.heads.base import Head
from dfu_ray.training import Network, Schedule, train

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
DECAY = 0.6


class TokenSum(Network):
    """A branch for each token's columns; the logits are the sum of the branches'."""

    def __init__(self, tokens: np.ndarray, branch: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.widths = np.unique(tokens, return_counts=True)[1].tolist()
        # As a buffer, it moves to the GPU with the network.
        self.by_token = nn.Buffer(torch.from_numpy(np.argsort(tokens, kind="stable")), persistent=False)
        self.branches = nn.ModuleList(map(branch, self.widths))

    def inputs(self, x: Tensor) -> Iterator[tuple[Any, Tensor]]:
        """Each branch with its columns of `x`."""
        parts = [x] if len(self.widths) == 1 else x.index_select(1, self.by_token).split(self.widths, dim=1)
        return zip(self.branches, parts, strict=True)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (branch(columns) for branch, columns in self.inputs(x))
        return sum(others, first)


class NeuralHead(Head):
    """A head trained as in the paper: AdamW, and a learning rate that falls by 0.6 every `decay_every` epochs."""

    width: int
    epochs: int
    batch_size: int
    lr: float
    weight_decay: float
    decay_every: int
    tokens: Sequence[int] | None
    bfloat16: bool
    device: str
    random_state: int | None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "width": [COUNT],
        "epochs": [COUNT],
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "lr": [POSITIVE],
        "weight_decay": [NOT_NEGATIVE],
        "decay_every": [COUNT],
        "tokens": ["array-like", None],
        "bfloat16": ["boolean"],
        "device": [str],
        "random_state": ["random_state"],
    }

    @abstractmethod
    def _build(self) -> TokenSum: ...

    def _token_of_column(self) -> np.ndarray:
        tokens = np.zeros(self.n_features_in_, int) if self.tokens is None else np.asarray(self.tokens)
        if tokens.shape != (self.n_features_in_,):
            raise ValueError(f"tokens needs one entry for each of the {self.n_features_in_} columns.")
        return tokens

    def _train(self, build: Callable[[], Network], x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        schedule = Schedule(
            self.epochs, self.batch_size, self.lr, self.weight_decay, DECAY, self.decay_every, self.bfloat16
        )
        network, self.history_ = within_memory(
            partial(train, build, x, y, schedule, self.random_state), pick_device(self.device)
        )
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        return self._train(self._build, x, y)

    def network(self, dtype: torch.dtype = torch.float64) -> TokenSum:
        """The fitted network. In float64, a sample's logits do not depend on the samples beside it."""
        with torch.random.fork_rng([]):
            network = self._build()
        network.load_state_dict({name: torch.tensor(array) for name, array in self.state_.items()}, assign=True)
        return network.to(dtype).eval()

    def _logits(self, x: np.ndarray) -> np.ndarray:
        network = self.network()
        with torch.no_grad():
            return torch.cat(
                [network(samples) for samples in torch.tensor(np.ascontiguousarray(x)).split(4096)]
            ).numpy()
