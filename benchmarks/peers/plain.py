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


def _mlp(columns: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.Linear(columns, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, classes))


class Neural:
    """The CKB paper's MLP or, given its settings, its CKB."""

    def __init__(self, device: str = "cpu", **settings: Any) -> None:
        self.device, self.settings = device, settings

    def fit(self, x: np.ndarray, y: np.ndarray) -> Neural:
        self.model = (CKB if self.settings else _mlp)(x.shape[1], int(y.max()) + 1, **self.settings).to(self.device)
        optimiser = torch.optim.AdamW(self.model.parameters(), 5e-4, weight_decay=0.01)
        scheduler, epoch = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.6), batches(x, y, 64, self.device)
        for _ in range(20):
            for inputs, labels in epoch():
                loss = cross_entropy(s := self.model(inputs), labels)
                if self.settings:
                    own = s[torch.arange(len(labels)), labels]
                    loss = loss + ((s.sum(1) - own) / (s.shape[1] - 1) - own).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
            scheduler.step()
        return self

    @torch.no_grad()
    def decision_function(self, x: np.ndarray) -> np.ndarray:
        return self.model.eval()(torch.tensor(x, dtype=torch.float32, device=self.device)).cpu().numpy()


def batches(
    x: np.ndarray, y: np.ndarray, size: int, device: str = "cpu"
) -> Callable[[], Iterable[tuple[Tensor, Tensor]]]:
    """By indexing tensors, which is faster than a DataLoader."""
    inputs, labels = torch.tensor(x, dtype=torch.float32, device=device), torch.tensor(y, device=device)
    return lambda: (
        (inputs[rows], labels[rows]) for rows in torch.randperm(len(y), device=device).split(size) if len(rows) > 1
    )


def ckb_logits(x: np.ndarray, y: np.ndarray, held_out: np.ndarray, device: str = "cpu", **settings: Any) -> np.ndarray:
    return Neural(device, **{"bank_size": 64} | settings).fit(x, y).decision_function(held_out)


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
