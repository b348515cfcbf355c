"""Two terms that the CKB paper leaves as future work: contrast among units, and among samples."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

TEMPERATURE = 0.1


def _to_the_others(points: Tensor) -> Tensor:
    """The cosines between points of unit length, over the temperature; a point's own counts for nothing."""
    own = torch.eye(len(points), dtype=torch.bool, device=points.device)
    return ((points @ points.T).to(points.dtype) / TEMPERATURE).masked_fill(own, -1e4)


def among_units(units: Tensor) -> Tensor:
    """Each unit's cosine to its nearest others, of any bank, as a soft maximum."""
    return TEMPERATURE * _to_the_others(normalize(units.flatten(0, 1), dim=1)).logsumexp(1).mean()


def among_samples(r: Tensor, y: Tensor) -> Tensor:
    """The supervised contrastive loss, on the scale of a cosine. A sample that is alone in its class adds nothing."""
    partners = (y[:, None] == y).fill_diagonal_(False)
    log_p = _to_the_others(r).log_softmax(1)
    return -TEMPERATURE * ((log_p * partners).sum(1) / partners.sum(1).clamp_min(1)).mean()
