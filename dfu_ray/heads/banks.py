"""The class-knowledge-bank network and its loss. Equation numbers are the paper's."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from dfu_ray.heads.neural import TokenSum

# Units drawn from N(0, 1) are so long that 20 epochs hardly turn them.
UNIT_SD = 0.02


def projection_head(columns: int, width: int) -> nn.Sequential:
    """Fig. 3. The linear layers have no bias, since batch normalisation would subtract it."""
    layers: list[nn.Module] = []
    for inputs in (columns, width, width):
        layers += [nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class Banks(nn.Module):
    """A projection and one bank of units for each class. With a `temperature`, units pool by log-mean-exp."""

    def __init__(self, columns: int, width: int | None, classes: int, size: int, temperature: float | None) -> None:
        super().__init__()
        self.projection = projection_head(columns, width) if width else nn.Identity()
        self.units = nn.Parameter(torch.empty(classes, size, width or columns).normal_(std=UNIT_SD))
        self.temperature = temperature

    def represent(self, x: Tensor) -> Tensor:
        """Eq. 1's r, at unit length."""
        return normalize(self.projection(x).to(self.units.dtype), dim=1)

    def similarity(self, r: Tensor) -> Tensor:
        """Each class's s (Eq. 3)."""
        # bfloat16 has too few digits for a cosine that is then divided by a small temperature.
        with torch.autocast(r.device.type, enabled=False):
            lengths = (self.units * self.units).sum(2).clamp_min(1e-24).sqrt()
            if self.temperature is None:
                # A mean of cosines is one dot product with the mean of the normalised units.
                prototypes = (lengths.reciprocal()[:, None] @ self.units)[:, 0] / lengths.shape[1]
                return r @ prototypes.T
            cosines = (r @ self.units.flatten(0, 1).T).unflatten(1, lengths.shape) / lengths  # Eq. 4
            return self.temperature * ((cosines / self.temperature).logsumexp(2) - math.log(lengths.shape[1]))

    def forward(self, x: Tensor) -> Tensor:
        return self.similarity(self.represent(x))


def contrastive_loss(s: Tensor, y: Tensor) -> Tensor:
    """Eq. 6, averaged over the batch."""
    own = s.gather(1, y[:, None])[:, 0]
    others = (s.sum(1) - own) / (s.shape[1] - 1)
    return (others - own).mean()


class BankNetwork(TokenSum):
    """`Banks` for each token."""

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        s = self(x)
        return contrastive_loss(s, y) + cross_entropy(s, y), s  # Eq. 7
