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
    def backward(self, upstream: np.ndarray, weight: float) -> tuple[float, np.ndarray]:
        """The penalty, and the loss's gradient for `values`, from its gradient for the last draw and from λ."""


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class GatedNetwork(Network):
    """`lr_scale` multiplies the gate's learning rate. A drop rate from `threshold` counts towards the sparsity."""

    def __init__(self, gate: Gate, classes: int, threshold: float = 0.9, lr_scale: float = 1) -> None:
        super().__init__()
        self.gate, self.threshold, self.lr_scale = gate, threshold, lr_scale
        self.rng = np.random.default_rng(int(torch.randint(2**31, ())))
        linears = [nn.Linear(*sizes) for sizes in pairwise((gate.values.shape[-1], *WIDTHS, classes))]
        parts = [part.detach() for linear in linears for part in (linear.weight.T, linear.bias)]
        # One tensor for the optimiser, seen here as each layer's weights and bias.
        self.flat = nn.Parameter(torch.cat([part.flatten() for part in parts]))
        self.gate_values = nn.Parameter(torch.from_numpy(gate.values))
        self._flat_gradient = torch.zeros_like(self.flat)
        # A layer's bias lies right after its weights: one matrix, for inputs that end with a 1.
        self._matrices, self._gradients = (_views(flat, linears) for flat in (self.flat, self._flat_gradient))
        self.layers = [(matrix[:-1], matrix[-1]) for matrix in self._matrices]
        self._inputs: dict[int, list[np.ndarray]] = {}

    def logits(self, x: np.ndarray) -> np.ndarray:
        h = x * self.gate.expected()
        for weights, bias in self.layers[:-1]:
            h = np.maximum(h @ weights + bias, 0)
        return h @ self.layers[-1][0] + self.layers[-1][1]

    def _forward(self, samples: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """The logits, each layer's input, and what ReLU and dropout multiplied each hidden layer by.

        Each has a column for each sample of the batch, which is the faster way round for BLAS.
        """
        if len(samples) not in self._inputs:
            self._inputs[len(samples)] = [np.ones((len(matrix), len(samples)), np.float32) for matrix in self._matrices]
        inputs, masks = self._inputs[len(samples)], []
        inputs[0][:-1] = (samples * self.gate.draw(self.rng, samples.shape)).T
        for layer, rate in enumerate(DROPOUT):
            h = np.dot(self._matrices[layer].T, inputs[layer], out=inputs[layer + 1][:-1])
            passed = h > 0
            if rate:
                passed &= (self.rng.random(h.shape[::-1], np.float32) >= rate).T
            masks.append(mask := passed.astype(np.float32))
            if rate:
                mask *= 1 / (1 - rate)
            h *= mask
        return np.dot(self._matrices[-1].T, inputs[-1]), inputs, masks

    def step(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor, list[Tensor]]:
        samples = x.numpy()
        logits, inputs, masks = self._forward(samples)
        own = y.numpy() == np.arange(len(logits))[:, None]
        log_p = logits - np.logaddexp.reduce(logits)
        cross_entropy = -float(np.vdot(log_p, own)) / len(samples)
        upstream = (np.exp(log_p) - own) * (self.gate.fit_weight / len(samples))
        for layer in reversed(range(len(self.layers))):
            np.dot(inputs[layer], upstream.T, out=self._gradients[layer])
            if layer:
                upstream = np.dot(self.layers[layer][0], upstream)
                upstream *= masks[layer - 1]
        upstream = np.dot(upstream.T, self.layers[0][0].T)
        upstream *= samples
        weight = min(progress / RAMP, 1)
        penalty, gate_gradient = self.gate.backward(upstream, weight)
        loss = np.array(self.gate.fit_weight * cross_entropy + weight * penalty, np.float32)
        return (
            torch.from_numpy(loss),
            torch.from_numpy(logits.T),
            [torch.from_numpy(gate_gradient), self._flat_gradient],
        )

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([self.gate_values], self.lr_scale), ([self.flat], 1.0)]

    def watch(self) -> dict[str, float]:
        return {"sparsity": float(np.mean(self.gate.drop_rate() >= self.threshold))}


def _views(flat: Tensor, linears: list[nn.Linear]) -> list[np.ndarray]:
    pieces = flat.detach().split([(linear.in_features + 1) * linear.out_features for linear in linears])
    return [piece.view(-1, linear.out_features).numpy() for piece, linear in zip(pieces, linears, strict=True)]
