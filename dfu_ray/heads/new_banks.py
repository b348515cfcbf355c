"""Banks that come from the data: a start from each class's clusters, and a bank for a class that is added later."""

import warnings
from typing import cast

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import normalize

from dfu_ray.heads.banks import BankNetwork, Banks, bank_loss
from dfu_ray.heads.contrast import among_units
from dfu_ray.heads.neural import TokenSum
from dfu_ray.training import Network

# Units that share a centre must differ a little, or they would stay equal for ever.
_JITTER = 0.05


@torch.no_grad()
def start_from_clusters(network: BankNetwork, x: np.ndarray, y: np.ndarray) -> BankNetwork:
    """Turn each bank's units to the k-means centres of its class's projected samples. Their lengths stay."""
    for banks, columns in network.inputs(torch.tensor(np.ascontiguousarray(x), dtype=torch.float32)):
        r = banks.represent(columns).numpy()
        for label, units in enumerate(banks.units):
            samples, seed = r[y == label], int(torch.randint(2**31, ()))
            with warnings.catch_warnings(action="ignore"):  # Equal samples give fewer distinct centres, which is fine.
                found = (
                    KMeans(min(len(units), len(samples)), max_iter=20, random_state=seed).fit(samples).cluster_centers_
                )
            centres = normalize(torch.from_numpy(np.resize(found, units.shape)))
            units.mul_(_JITTER).add_(centres * units.norm(dim=1, keepdim=True) / _JITTER)
    return network


class NewBank(Network):
    """One more bank for each token of a fitted network, whose logit goes in at `place`. It takes `samples`."""

    def __init__(self, known: TokenSum, place: int, unit_contrast: float) -> None:
        super().__init__()
        branches = cast(list[Banks], list(known.branches))
        self.place, self.unit_contrast = place, unit_contrast
        (self.known, size, _), temperature = branches[0].units.shape, branches[0].temperature
        widths = [banks.units.shape[2] for banks in branches]
        self.banks = BankNetwork(
            np.repeat(np.arange(len(widths)), widths), lambda columns: Banks(columns, None, 1, size, temperature)
        )

    @staticmethod
    @torch.no_grad()
    def samples(known: TokenSum, x: np.ndarray) -> np.ndarray:
        """All that the fitted network has to say, worked out once: each token's r, then the known classes' logits."""
        inputs = torch.tensor(np.ascontiguousarray(x), dtype=torch.float32)
        return torch.hstack([*(banks.represent(part) for banks, part in known.inputs(inputs)), known(inputs)]).numpy()

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        r, old = x[:, : -self.known], x[:, -self.known :]
        s = torch.hstack([old[:, : self.place], self.banks(r), old[:, self.place :]])
        loss = bank_loss(s, y)
        if self.unit_contrast:
            loss = loss + self.unit_contrast * sum(among_units(units) for units in self.parameters())
        return loss, s
