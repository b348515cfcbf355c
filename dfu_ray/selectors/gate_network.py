"""Fig. 3 of the thermogram paper: a small network behind a learnt gate on each input.

Its steps are so small that autograd would spend most of each on bookkeeping, so the gradients are written out, in
NumPy. The tests hold them to autograd's.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dfu_ray.training import Network

WIDTHS = (256, 128, 64)
DROPOUT = (0.0, 0.2, 0.2)
# The paper's λ rises by 0.0025 an epoch, and so reaches 1 after 400 of its 500 epochs.
RAMP = 0.8


class Gate(ABC):
    """Multiplies each input by noise whose strength is learnt. The loss is `fit_weight` x cross-entropy + λ penalty."""

    #: What is learnt; training changes it in place.
    values: np.ndarray
    fit_weight = 1

    @abstractmethod
    def drop_rate(self) -> np.ndarray:
        """For each input, from 0 (needed) to 1 (noise)."""

    @abstractmethod
    def expected(self) -> np.ndarray:
        """The multipliers for prediction."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """The multipliers for a training batch."""

    @abstractmethod
    def backward(self, slopes: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        """The penalty, and the loss's gradient for `values`, from its gradient for the last draw and from λ."""


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class GatedNetwork(Network):
    """`haste` multiplies the gate's learning rate. A drop rate of `threshold` or more counts towards the sparsity."""

    def __init__(self, gate: Gate, classes: int, threshold: float = 0.9, haste: float = 1) -> None:
        super().__init__()
        self.gate, self.threshold, self.haste = gate, threshold, haste
        self.rng = np.random.default_rng(int(torch.randint(2**31, ())))
        linears = [nn.Linear(*sizes) for sizes in pairwise((gate.values.shape[-1], *WIDTHS, classes))]
        parts = [part.detach() for linear in linears for part in (linear.weight.T, linear.bias)]
        # One tensor for the optimiser, seen here as each layer's weights and bias.
        self.flat = nn.Parameter(torch.cat([part.flatten() for part in parts]))
        self.gate_values = nn.Parameter(torch.from_numpy(gate.values))
        self._flat_gradient = torch.zeros_like(self.flat)
        self.layers, self._gradients = (_views(flat, parts) for flat in (self.flat, self._flat_gradient))

    def logits(self, x: np.ndarray) -> np.ndarray:
        h = x * self.gate.expected()
        for weights, bias in self.layers[:-1]:
            h = np.maximum(h @ weights + bias, 0)
        return h @ self.layers[-1][0] + self.layers[-1][1]

    def _forward(self, gated: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """The logits, each layer's input, and what ReLU and dropout multiplied each hidden layer by."""
        inputs, masks = [gated], []
        for (weights, bias), rate in zip(self.layers, DROPOUT, strict=False):
            h = inputs[-1] @ weights
            h += bias
            passed = h > 0
            if rate:
                passed &= self.rng.random(h.shape, np.float32) >= rate
            masks.append(passed * np.float32(1 / (1 - rate)))
            h *= masks[-1]
            inputs.append(h)
        return inputs[-1] @ self.layers[-1][0] + self.layers[-1][1], inputs, masks

    def step(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor, list[Tensor]]:
        rows, own = x.numpy(), (np.arange(len(y)), y.numpy())
        logits, inputs, masks = self._forward(rows * self.gate.draw(self.rng, rows.shape))
        shifted = logits - logits.max(axis=1, keepdims=True)
        slopes = np.exp(shifted)
        totals = slopes.sum(axis=1, keepdims=True)
        cross_entropy = (np.log(totals).sum() - shifted[own].sum()) / len(rows)
        slopes /= totals
        slopes[own] -= 1
        slopes *= self.gate.fit_weight / len(rows)
        for layer in reversed(range(len(self.layers))):
            np.matmul(inputs[layer].T, slopes, out=self._gradients[layer][0])
            slopes.sum(axis=0, out=self._gradients[layer][1])
            slopes = slopes @ self.layers[layer][0].T
            slopes *= masks[layer - 1] if layer else rows
        weight = min(progress / RAMP, 1)
        penalty, gate_gradient = self.gate.backward(slopes, weight)
        loss = np.array(self.gate.fit_weight * cross_entropy + weight * penalty, np.float32)
        return torch.from_numpy(loss), torch.from_numpy(logits), [torch.from_numpy(gate_gradient), self._flat_gradient]

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([self.gate_values], self.haste), ([self.flat], 1.0)]

    def watch(self) -> dict[str, float]:
        return {"sparsity": float(np.mean(self.gate.drop_rate() >= self.threshold))}


def _views(flat: Tensor, parts: list[Tensor]) -> list[tuple[np.ndarray, np.ndarray]]:
    pieces = flat.detach().split([part.numel() for part in parts])
    views = [piece.view(part.shape).numpy() for piece, part in zip(pieces, parts, strict=True)]
    return list(zip(views[::2], views[1::2], strict=True))
