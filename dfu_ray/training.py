"""The one torch training loop, shared by the heads and the dropout selectors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor, nn

from dfu_ray.hardware import has_bfloat16, reduced_precision


class Network(nn.Module):
    """A module that `train` can fit: it gives logits, and knows its own loss."""

    #: `train` sets both: whether matrix products run in bfloat16, and the parameters that learn.
    reduced: bool = False
    trained: list[Tensor]

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        """The loss and the logits of a batch. `progress` is the share of the epochs that are done."""
        logits = self(x)
        return nn.functional.cross_entropy(logits.float(), y), logits

    def step(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The loss, the logits, and the gradients in the order of `parameter_groups`."""
        with reduced_precision(x.device, self.reduced):
            loss, logits = self.loss(x, y, progress)
        return loss.detach(), logits.detach(), list(torch.autograd.grad(loss, self.trained))

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """The parameters to train, in groups, each with its multiple of the learning rate."""
        return [([parameter for parameter in self.parameters() if parameter.requires_grad], 1.0)]

    def watch(self) -> dict[str, float]:
        """Figures to record after each epoch, beside loss and accuracy."""
        return {}


@dataclass(frozen=True)
class Schedule:
    """AdamW, whose learning rate is multiplied by `decay` every `decay_every` epochs."""

    epochs: int
    batch_size: int
    lr: float
    weight_decay: float = 0.0
    decay: float = 1.0
    decay_every: int = 1
    bfloat16: bool = False


class AdamW:
    """torch's fused AdamW kernel. On networks this small, `torch.optim` spends longer around it than in it."""

    def __init__(self, parameters: Sequence[Tensor], weight_decay: float) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self._values = [parameter.detach() for parameter in parameters]
        self._averages = [[torch.zeros_like(value) for value in self._values] for _ in range(2)]
        self._steps = torch.zeros((), device=parameters[0].device)
        self._settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": weight_decay}

    def step(self, gradients: list[Tensor], lr: float) -> None:
        # The kernel walks memory in order, and ignores strides.
        gradients = [gradient.contiguous() for gradient in gradients]
        steps, (means, squares) = [self._steps.add_(1)] * len(gradients), self._averages
        torch._fused_adamw_(
            self._values, gradients, means, squares, [], steps, lr=lr, amsgrad=False, maximize=False, **self._settings
        )


def batch_sizes(samples: int, batch_size: int) -> list[int]:
    """An epoch's batches. A last batch of one sample joins the one before: batch normalisation needs two."""
    sizes = [batch_size] * (samples // batch_size)
    if (rest := samples % batch_size) == 1 and sizes:
        sizes[-1] += 1
    elif rest:
        sizes.append(rest)
    return sizes


def train[N: Network](
    build: Callable[[], N],
    x: np.ndarray,
    y: np.ndarray,
    schedule: Schedule,
    random_state: int | np.random.RandomState | None,
    device: torch.device,
) -> tuple[N, dict[str, np.ndarray]]:
    """Build a network and fit it. Returns it on the CPU in evaluation mode, with its figures by epoch."""
    seed = int(check_random_state(random_state).randint(2**31))
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        network = build().to(device).train()
        inputs = torch.tensor(np.ascontiguousarray(x), dtype=torch.float32, device=device)
        history = _epochs(network, inputs, torch.tensor(y, dtype=torch.long, device=device), schedule)
    if not np.isfinite(history["loss"]).all():
        raise FloatingPointError("the training loss is not a number; lower the learning rate or scale the features")
    return network.cpu().eval(), history


def _epochs(network: Network, x: Tensor, y: Tensor, schedule: Schedule) -> dict[str, np.ndarray]:
    groups = [(AdamW(group, schedule.weight_decay), rate) for group, rate in network.parameter_groups()]
    network.trained = [parameter for optimiser, _ in groups for parameter in optimiser.parameters]
    sizes = batch_sizes(len(x), schedule.batch_size)
    shares = torch.tensor(sizes, device=x.device) / len(x)
    network.reduced = schedule.bfloat16 and has_bfloat16(x.device)
    progress, history = [], defaultdict(list)
    for epoch in range(schedule.epochs):
        lr = schedule.lr * schedule.decay ** (epoch // schedule.decay_every)
        order = torch.randperm(len(x)).to(x.device)
        labels = y[order]
        losses, outputs = [], []
        for batch, truth in zip(x.index_select(0, order).split(sizes), labels.split(sizes), strict=True):
            loss, logits, gradients = network.step(batch, truth, epoch / schedule.epochs)
            for optimiser, rate in groups:
                optimiser.step([gradients.pop(0) for _ in optimiser.parameters], lr * rate)
            losses.append(loss)
            outputs.append(logits)
        accuracy = (torch.cat(outputs).argmax(1) == labels).float().mean()
        progress.append(torch.stack([torch.stack(losses) @ shares, accuracy]))
        for name, value in network.watch().items():
            history[name].append(value)
    figures = dict(zip(("loss", "accuracy"), torch.stack(progress).T.tolist(), strict=True))
    return {name: np.array(values) for name, values in (figures | history).items()}
