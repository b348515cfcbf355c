"""The class-knowledge-bank network and its loss. Equation numbers are the paper's."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn.functional import cross_entropy, normalize

from dfu_ray.heads.contrast import among_samples, among_units
from dfu_ray.heads.neural import TokenSum

# Units drawn from N(0, 1) are so long that 20 epochs hardly turn them.
UNIT_SD = 0.02
_SHORTEST = 1e-12


def _projection(columns: int, width: int | None) -> nn.Sequential:
    """Fig. 3; empty without a `width`. The linear layers have no bias, since batch normalisation would subtract it."""
    layers: list[nn.Module] = []
    for inputs in (columns, width, width) if width else ():
        layers += [nn.Linear(inputs, width or 0, bias=False), nn.BatchNorm1d(width or 0), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class Banks(nn.Module):
    """A projection and one bank of units for each class. With a `temperature`, units pool by log-mean-exp."""

    def __init__(self, columns: int, width: int | None, classes: int, size: int, temperature: float | None) -> None:
        super().__init__()
        self.projection = _projection(columns, width)
        self.units = nn.Parameter(torch.empty(classes, size, width or columns).normal_(std=UNIT_SD))
        self.temperature = temperature

    def represent(self, x: Tensor) -> Tensor:
        """Eq. 1's r, at unit length."""
        return normalize(self.projection(x).to(self.units.dtype), dim=1)

    def pool(self, r: Tensor) -> Tensor:
        """Each class's s."""
        lengths = vector_norm(self.units, dim=2).clamp_min(_SHORTEST)
        # bfloat16 has too few digits for a cosine that is then divided by a small temperature.
        with torch.autocast(r.device.type, enabled=False):
            if not self.temperature:
                # Eq. 3. A mean of cosines is one dot product with the mean of the normalised units.
                return r @ (lengths.reciprocal()[:, None] @ self.units)[:, 0].T / lengths.shape[1]
            cosines = (r @ self.units.flatten(0, 1).T).unflatten(1, lengths.shape) / lengths  # Eq. 4
            return self.temperature * ((cosines / self.temperature).logsumexp(2) - math.log(lengths.shape[1]))

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.represent(x))


def bank_loss(s: Tensor, y: Tensor) -> Tensor:
    """Eq. 7, averaged over the batch. Its first term is Eq. 6: the other classes' mean s, less the own class's."""
    signs = torch.full_like(s, 1 / (s.shape[1] - 1)).scatter_(1, y[:, None], -1)
    return (signs * s).sum() / len(s) + cross_entropy(s, y)


class BankNetwork(TokenSum):
    """`Banks` for each token. The two contrasts are weights of further terms in the loss."""

    def __init__(
        self, tokens: np.ndarray, branch: Callable[[int], Banks], unit_contrast: float = 0, sample_contrast: float = 0
    ) -> None:
        super().__init__(tokens, branch)
        self.unit_contrast, self.sample_contrast = unit_contrast, sample_contrast

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        parts = [(banks, banks.represent(columns)) for banks, columns in self.inputs(x)]
        s = torch.stack([banks.pool(r) for banks, r in parts]).sum(0)
        loss = bank_loss(s, y)
        for banks, r in parts:
            if self.unit_contrast:
                loss = loss + self.unit_contrast * among_units(banks.units)
            if self.sample_contrast:
                loss = loss + self.sample_contrast * among_samples(r, y)
        return loss, s
