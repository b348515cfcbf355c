"""The papers' networks in plain PyTorch."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, softplus


class CKB(nn.Module):
    def __init__(self, columns: int, classes: int, bank_size: int = 64, temperature: float | None = None) -> None:
        super().__init__()
        self.projection = nn.Sequential(
            *(nn.Linear(columns, 512), nn.BatchNorm1d(512), nn.ReLU()),
            *(nn.Linear(512, 512), nn.BatchNorm1d(512), nn.ReLU()),
            *(nn.Linear(512, 512), nn.BatchNorm1d(512)),
        )
        self.units = nn.Parameter(torch.randn(classes, bank_size, 512) * 0.02)
        self.temperature = temperature

    def forward(self, x: Tensor) -> Tensor:
        cosines = torch.einsum("bd,cmd->bcm", normalize(self.projection(x)), normalize(self.units, dim=2))
        if self.temperature is None:
            return cosines.mean(2)
        return self.temperature * ((cosines / self.temperature).logsumexp(2) - np.log(cosines.shape[2]))


def fit_ckb(model: CKB, epoch: Callable[[], Iterable[tuple[Tensor, Tensor]]], epochs: int = 20) -> CKB:
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4, weight_decay=0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.6)
    for _ in range(epochs):
        for x, y in epoch():
            s = model(x)
            own = s[torch.arange(len(y)), y]
            loss = ((s.sum(1) - own) / (s.shape[1] - 1) - own).mean() + cross_entropy(s, y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        scheduler.step()
    return model.eval()


def batches(
    x: np.ndarray, y: np.ndarray, size: int, device: str = "cpu"
) -> Callable[[], Iterable[tuple[Tensor, Tensor]]]:
    """By indexing tensors, which is faster than a DataLoader."""
    inputs, labels = torch.tensor(x, dtype=torch.float32, device=device), torch.tensor(y, device=device)
    return lambda: (
        (inputs[rows], labels[rows]) for rows in torch.randperm(len(y), device=device).split(size) if len(rows) > 1
    )


def ckb_logits(x: np.ndarray, y: np.ndarray, held_out: np.ndarray, device: str = "cpu", **settings: Any) -> np.ndarray:
    model = fit_ckb(CKB(x.shape[1], int(y.max()) + 1, **settings).to(device), batches(x, y, 64, device))
    with torch.no_grad():
        return model(torch.tensor(held_out, dtype=torch.float32, device=device)).cpu().numpy()


def gate_scores(kind: str, x: np.ndarray, y: np.ndarray, epochs: int = 500, haste: float = 1) -> np.ndarray:
    """1 minus each feature's drop rate, under concrete or variational dropout."""
    columns, concrete = x.shape[1], kind == "concrete"
    net = nn.Sequential(
        *(nn.Linear(columns, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.2)),
        *(nn.Linear(128, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, int(y.max()) + 1)),
    )
    logit, theta, log_sigma = (nn.Parameter(scale * torch.randn(columns)) for scale in (0, 1, 0.01))
    lr = 1e-2 if concrete else 1e-3
    gate: dict[str, Any] = {"params": [logit] if concrete else [theta, log_sigma], "lr": lr * haste}
    optimiser, epoch = torch.optim.Adam([{"params": net.parameters()}, gate], lr), batches(x, y, 32)
    for number in range(epochs):
        weight = min(number / (0.8 * epochs), 1)
        for inputs, labels in epoch():
            if concrete:
                z = torch.sigmoid((logit + torch.rand_like(inputs).logit(1e-7)) / 0.5)
                loss = cross_entropy(net(inputs * (1 - z)), labels) + weight * (1 - logit.sigmoid()).mean()
            else:
                log_alpha = (2 * log_sigma - (theta**2 + 1e-12).log()).clamp(-10, 10)
                kl = 0.63576 - 0.63576 * torch.sigmoid(1.8732 + 1.48695 * log_alpha) + 0.5 * softplus(-log_alpha)
                noisy = inputs * (theta + log_sigma.exp() * torch.randn_like(inputs))
                loss = len(y) * cross_entropy(net(noisy), labels) + weight * kl.sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return 1 - (logit if concrete else log_alpha).sigmoid().detach().numpy()
