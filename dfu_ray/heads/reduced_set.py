"""A kernel machine without its support vectors, which are patients' own features.

Its decision function is projected onto the kernels of fewer, made-up points. They start as random blends of many
samples, and move to where the projection is best (Burges's reduced set). A point that ends up near a sample is dropped.
"""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from torch import Tensor
from torch.nn.functional import normalize

from dfu_ray.training import AdamW

_BLENDED, _STEPS = 40, 60
# While the points move, their kernels are in single precision and need the larger ridge.
_RIDGE, _LAST_RIDGE = 1e-4, 1e-7
_FEWEST, _MOST = 300, 1200
# With fewer features than this, the samples lie so close that every direction and most places are near one.
_FEW_FEATURES = 8

Kernel = Callable[[Tensor, Tensor], Tensor]


def _blends(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from Gaussians that are fitted to neighbourhoods of the samples."""
    clusters = KMeans(int(np.clip(2 * len(x) // _BLENDED, 1, count // 4)), n_init=1, max_iter=10, random_state=0).fit(x)
    parts = []
    for members in np.argsort(clusters.transform(x), axis=0)[:_BLENDED].T:
        near, each = x[members], count // clusters.n_clusters
        weights = rng.normal(size=(each, len(near))) * rng.uniform(0.3, 1, (each, 1)) / np.sqrt(len(near))
        parts.append(near.mean(axis=0) + weights @ (near - near.mean(axis=0)))
    return np.vstack(parts)


def _guard(x: np.ndarray) -> Callable[[Tensor], Tensor]:
    """Tells the points that are much nearer to a sample than its neighbours are, in place or in direction.

    The third neighbour counts, since the first two may be the same patient again.
    """
    wide, views = x.shape[1] >= _FEW_FEATURES, []
    for view in (torch.clone, normalize)[: 1 + wide]:
        samples = view(torch.tensor(x).float())
        gaps = NearestNeighbors().fit(samples.numpy()).kneighbors(samples.numpy(), min(2 + 2 * wide, len(x)))[0][:, -1]
        views.append((view, samples, torch.tensor((0.7 if wide else 0.5) * gaps)))
    return lambda points: torch.stack(
        [(torch.cdist(view(points.detach()), samples) < radii).any(dim=1) for view, samples, radii in views]
    ).any(dim=0)


def _projection(among: Tensor, target: Tensor, ridge: float) -> Tensor:
    among = among.detach().double()
    return torch.linalg.solve(among + ridge * among.diagonal().mean() * torch.eye(len(among)), target.detach().double())


def reduced_set(
    kernel: Kernel, x: np.ndarray, vectors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The new points and their weights, for the support `vectors` and `weights` of a fit to the samples `x`."""
    x, rng = np.unique(x, axis=0), np.random.default_rng(0)
    # The kernels depend on lengths and angles only, so a wide matrix is worked on in the space that its samples span.
    basis = np.linalg.qr(x.T)[0] if len(x) < x.shape[1] else np.eye(x.shape[1])
    x = x @ basis
    support, alpha = torch.tensor(vectors @ basis).float(), torch.tensor(weights).float()
    points = torch.tensor(_blends(x, int(np.clip(len(x), _FEWEST, _MOST)), rng)).float().requires_grad_()
    intruding = _guard(x)
    optimiser, rate = AdamW([points], weight_decay=0), 0.05 * float(np.sqrt(x.var(axis=0).mean()))
    too_near = intruding(points)
    with torch.enable_grad():
        for _ in range(_STEPS):
            among, target, before = kernel(points, points), kernel(points, support) @ alpha, points.detach().clone()
            beta = _projection(among, target, _RIDGE).float()
            error = (beta * (among @ beta - 2 * target)).sum()  # The squared error, but for a constant.
            optimiser.step(list(torch.autograd.grad(error, points)), rate)
            stopped = (now := intruding(points)) & ~too_near
            points.data[stopped], too_near = before[stopped], too_near & now
    kept = points.detach()[~too_near].numpy()
    stored = ((kept if len(kept) else x.mean(axis=0, keepdims=True)) @ basis.T).astype(np.float32)
    final = torch.tensor(stored).double()
    target = kernel(final, torch.tensor(vectors).double()) @ torch.tensor(weights).double()
    return stored, _projection(kernel(final, final), target, _LAST_RIDGE).numpy()
