"""The class-knowledge-bank network and its loss. Equation numbers are the paper's.

Autograd would take a third of each step, so every part also gives its own backward pass. The tests hold those
gradients to autograd's.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.linalg import vecdot, vector_norm
from torch.nn.functional import cross_entropy, normalize

from dfu_ray.heads.contrast import among_samples, among_units
from dfu_ray.heads.neural import TokenSum
from dfu_ray.heads.projection import Projection, Pullback

# Units drawn from N(0, 1) are so long that 20 epochs hardly turn them.
UNIT_SD = 0.02
_SHORTEST = 1e-12

#: Each class's s, and the backward pass from a gradient for s to those for the samples and for the units.
Pooled = tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]


def _mean(r: Tensor, units: Tensor, lengths: Tensor) -> Pooled:
    """Eq. 3. A mean of cosines is one dot product with the mean of the normalised units."""
    shares = (lengths * lengths.shape[1]).reciprocal()
    prototypes = (shares[:, None] @ units)[:, 0]

    def pullback(upstream: Tensor) -> tuple[Tensor, Tensor]:
        pulls = (upstream.T @ r)[:, None]
        along = (pulls @ units.mT)[:, 0] * shares / lengths.square()
        return upstream @ prototypes, (shares[..., None] * pulls).addcmul_(units, along[..., None], value=-1)

    return r @ prototypes.T, pullback


def _log_mean_exp(r: Tensor, units: Tensor, lengths: Tensor, temperature: float) -> Pooled:
    flat = units.flatten(0, 1)
    sharpened = (r @ flat.T).unflatten(1, lengths.shape) / (lengths * temperature)  # Eq. 4
    log_shares = sharpened.log_softmax(2)

    def pullback(upstream: Tensor) -> tuple[Tensor, Tensor]:
        weights = log_shares.exp().mul_(upstream[..., None]).div_(lengths)
        along = vecdot(weights, sharpened, dim=0).mul_(temperature).div_(lengths)
        weights = weights.flatten(1)
        return weights @ flat, (weights.T @ r).view_as(units).addcmul_(units, along[..., None], value=-1)

    return temperature * (sharpened[..., 0] - log_shares[..., 0] - math.log(lengths.shape[1])), pullback


class Banks(nn.Module):
    """A projection and one bank of units for each class. With a `temperature`, units pool by log-mean-exp."""

    def __init__(self, columns: int, width: int | None, classes: int, size: int, temperature: float | None) -> None:
        super().__init__()
        self.projection = Projection(columns, width)
        self.units = nn.Parameter(torch.empty(classes, size, width or columns).normal_(std=UNIT_SD))
        self.temperature = temperature

    def represent(self, x: Tensor) -> Tensor:
        """Eq. 1's r, at unit length."""
        return normalize(self.projection.traced(x)[0], dim=1)

    def pool(self, r: Tensor) -> Pooled:
        units = self.units
        lengths = vector_norm(units, dim=2).clamp_min(_SHORTEST)
        # bfloat16 has too few digits for a cosine that is then divided by a small temperature.
        with torch.autocast(r.device.type, enabled=False):
            return _log_mean_exp(r, units, lengths, self.temperature) if self.temperature else _mean(r, units, lengths)

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.represent(x))[0]

    def traced(self, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Pullback]:
        z, to_projection = self.projection.traced(x, dtype)
        lengths = vector_norm(z, dim=1, keepdim=True).clamp_min_(_SHORTEST)
        s, to_banks = self.pool(r := z / lengths)

        def pullback(upstream: Tensor) -> list[Tensor]:
            for_r, for_units = to_banks(upstream)
            return [for_units, *to_projection(for_r.addcmul_(r, vecdot(for_r, r)[:, None], value=-1).div_(lengths))]

        return s, pullback


def _signs(s: Tensor, y: Tensor) -> Tensor:
    """What Eq. 6 multiplies each s by."""
    return torch.full_like(s, 1 / (s.shape[1] - 1)).scatter_(1, y[:, None], -1)


def bank_loss(s: Tensor, y: Tensor) -> Tensor:
    """Eq. 7, averaged over the batch."""
    return (_signs(s, y) * s).sum() / len(s) + cross_entropy(s, y)


class BankNetwork(TokenSum):
    """`Banks` for each token. The two contrasts are weights of further terms in the loss."""

    def __init__(
        self, tokens: np.ndarray, branch: Callable[[int], Banks], unit_contrast: float = 0, sample_contrast: float = 0
    ) -> None:
        super().__init__(tokens, branch)
        self.unit_contrast, self.sample_contrast = unit_contrast, sample_contrast

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        parts = [(banks, banks.represent(columns)) for banks, columns in self.inputs(x)]
        s = torch.stack([banks.pool(r)[0] for banks, r in parts]).sum(0)
        loss = bank_loss(s, y)
        for banks, r in parts:
            if self.unit_contrast:
                loss = loss + self.unit_contrast * among_units(banks.units)
            if self.sample_contrast:
                loss = loss + self.sample_contrast * among_samples(r, y)
        return loss, s

    def step(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor, list[Tensor]]:
        if self.unit_contrast or self.sample_contrast:
            return super().step(x, y, progress)
        dtype = torch.bfloat16 if self.reduced else x.dtype
        with torch.no_grad():
            (s, *others), pullbacks = zip(*(banks.traced(part, dtype) for banks, part in self.inputs(x)), strict=True)
            s, signs = sum(others, s), _signs(s, y)
            upstream = s.softmax(1).add_(signs).add_(signs.clamp_max_(0)).div_(len(s))
            return bank_loss(s, y), s, [gradient for pullback in pullbacks for gradient in pullback(upstream)]
