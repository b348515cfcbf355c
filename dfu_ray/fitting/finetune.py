"""Tuning an encoder's last blocks on a split's training samples. The recipe then runs on the tuned embeddings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from dfu_ray.data.folds import Split
from dfu_ray.encoders.blocks import block_before, outputs_up_to, parameters_after, skipping
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import ImageEncoder, Weights
from dfu_ray.hardware import has_bfloat16, pick_device, reduced_precision, within_memory
from dfu_ray.heads.banks import BankNetwork, Banks
from dfu_ray.heads.ckb import CKBClassifier
from dfu_ray.heads.neural import DECAY
from dfu_ray.jobs import Job, JobInput
from dfu_ray.store.files import digest
from dfu_ray.store.provenance import fitting_context
from dfu_ray.store.records import Record, as_section
from dfu_ray.training import Network, Schedule, train

_PAPER = CKBClassifier()
_BATCH = 32


class _LastBlocks(Network):
    """From a trunk's output through the encoder's last blocks to the paper's CKB."""

    def __init__(self, embedder: Embedder, side: int, blocks: int, classes: int, lr: float) -> None:
        super().__init__()
        self.embedder, self.model, self.lr = embedder, embedder.model, lr
        self._blank = torch.zeros(1, side, side, 3, device=embedder.device)
        self._blocks = blocks
        with torch.no_grad():
            self._trunk = outputs_up_to(
                self.model, block_before(self.model, blocks), lambda: embedder.pooled(self._blank)
            )
            _, tokens, width = embedder.pooled(self._blank).shape
        self.head = BankNetwork(
            np.repeat(np.arange(tokens), width),
            lambda columns: Banks(columns, _PAPER.width, classes, _PAPER.bank_size, None),
        )

    def train(self, mode: bool = True) -> Self:
        """The encoder's batch statistics stay those that it came with."""
        self.head.train(mode)
        return self

    def embed(self, x: Tensor) -> Tensor:
        """The model passes through its trunk without computing it, and gets the samples where that ends."""
        last = block_before(self.model, self._blocks)
        with skipping(self._trunk | {last: x.view(len(x), *self._trunk[last].shape[1:])}):
            return self.embedder.pooled(self._blank).float()

    def loss(self, x: Tensor, y: Tensor, progress: float) -> tuple[Tensor, Tensor]:
        return self.head.loss(self.embed(x).flatten(1), y, progress)

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        tuned = parameters_after(self.model, block_before(self.model, self._blocks))
        self.model.requires_grad_(False)
        for parameter in tuned:
            # A copy of its own, since workers share the frozen weights; in order, as the optimiser walks it.
            parameter.requires_grad_().data = parameter.data.clone(memory_format=torch.contiguous_format)
        return [*self.head.parameter_groups(), (tuned, self.lr / _PAPER.lr)]


@dataclass(frozen=True, eq=False)
class Finetune:
    """Gives every sample's tuned `embeddings` and, where nothing is held out, the encoder's `weights`."""

    encoder: ImageEncoder
    blocks: int
    epochs: int
    lr: float
    split: Split
    y: np.ndarray
    seed: int

    def job(self, trunk: Features) -> Job:
        key = digest(fitting_context(), trunk.key, vars(self) | {"encoder": self.encoder.key, "split": self.split.key})
        return Job(
            f"finetune/{key}", self, (JobInput(lambda: trunk.values, trunk.key), self.encoder.job_input()), device="gpu"
        )

    def __call__(self, x: np.ndarray, weights: Weights) -> Record:
        return within_memory(lambda device: self._tune(x, weights, device), pick_device())

    def _tune(self, x: np.ndarray, weights: Weights, device: torch.device) -> Record:
        embedder = Embedder(self.encoder, weights, device, has_bfloat16(device))
        network, _ = train(
            lambda: _LastBlocks(embedder, self.encoder.side, self.blocks, int(self.y.max()) + 1, self.lr),
            x[self.split.train],
            self.y,
            Schedule(self.epochs, _BATCH, _PAPER.lr, _PAPER.weight_decay, DECAY, _PAPER.decay_every, bfloat16=True),
            self.seed,
            device,
        )
        state = {name: tensor.contiguous().numpy() for name, tensor in embedder.model.state_dict().items()}
        network.to(device)
        with torch.no_grad(), reduced_precision(device):
            parts = [network.embed(torch.tensor(x[at : at + _BATCH], device=device)) for at in range(0, len(x), _BATCH)]
        arrays = {"embeddings": torch.cat(parts).cpu().numpy()}
        return Record(arrays if len(self.split.test) else arrays | as_section("weights", state))
