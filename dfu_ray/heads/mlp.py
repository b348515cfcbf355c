"""The CKB paper's baseline head."""

from collections.abc import Sequence

from torch import nn

from dfu_ray.heads.neural import NeuralHead, TokenSum


class MLPClassifier(NeuralHead):
    """Three linear layers with ReLU between them and no batch normalisation. Settings are as in `CKBClassifier`."""

    def __init__(
        self,
        width: int = 512,
        *,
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

    def _build(self) -> TokenSum:
        def branch(columns: int) -> nn.Module:
            return nn.Sequential(
                nn.Linear(columns, self.width),
                nn.ReLU(),
                nn.Linear(self.width, self.width),
                nn.ReLU(),
                nn.Linear(self.width, len(self.classes_)),
            )

        return TokenSum(self._token_of_column(), branch)
