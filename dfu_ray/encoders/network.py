"""Running frozen timm models over pictures."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor

from dfu_ray.data.images import decode, square
from dfu_ray.encoders.weights import WeightsUnavailable, is_resizable
from dfu_ray.hardware import pick_device, reduced_precision, resident, trim_memory
from dfu_ray.store.records import Record

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

# On a CPU, small batches stay in the cache and are the fastest.
_BATCH = {"cpu": 8, "cuda": 64}


def _build(encoder: "ImageEncoder", weights: bytes) -> Any:
    settings = {"num_classes": 0} | ({"img_size": encoder.side} if is_resizable(encoder.model) else {})
    try:
        state = safetensors.torch.load(weights)
        # MoCo's fc is a projection head of two layers, which timm would not recognise as the classifier to drop.
        state = {name: tensor for name, tensor in state.items() if not name.startswith(("fc.0.", "fc.2."))}
        return timm.create_model(
            encoder.model, pretrained=True, pretrained_cfg_overlay={"state_dict": state}, **settings
        )
    except (RuntimeError, KeyError, SafetensorError) as error:
        reason = " ".join(str(error).split())[:200]
        raise WeightsUnavailable(f"{encoder.file} does not hold weights for {encoder.model}: {reason}") from None


class Embedder:
    """One encoder on one device."""

    def __init__(self, encoder: "ImageEncoder", weights: bytes, device: torch.device, reduced: bool = True) -> None:
        with torch.random.fork_rng([]):
            self.model = _build(encoder, weights).eval().to(device, memory_format=torch.channels_last)
        self.device, self.reduced, self.batch = device, reduced, _BATCH.get(device.type, 8)
        self.mean, self.std = (255 * torch.tensor(v, device=device)[:, None, None] for v in (encoder.mean, encoder.std))

    def _tokens(self, pixels: Tensor) -> Tensor:
        x = (pixels.to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std
        if getattr(self.model, "dist_token", None) is not None:
            # timm's pooled output would average the class token and the distillation token.
            return self.model.forward_features(x)[:, :2]
        return self.model(x)[:, None]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """n x tokens x width, from n x side x side x 3 bytes."""
        while True:
            # Kernels differ by batch size, so every batch is full: an embedding never depends on its companions.
            padded = np.concatenate([pixels, np.zeros((-len(pixels) % self.batch, *pixels.shape[1:]), np.uint8)])
            try:
                with torch.no_grad(), reduced_precision(self.device, self.reduced):
                    parts = [self._tokens(batch).float() for batch in torch.from_numpy(padded).split(self.batch)]
                return torch.cat(parts)[: len(pixels)].cpu().numpy()
            except torch.OutOfMemoryError:
                if self.batch == 1:
                    raise
                self.batch //= 2


def embed(encoders: Sequence["ImageEncoder"], pictures: Sequence[bytes], *weights: bytes) -> Record:
    """Each encoder's embeddings, under its key. A picture is decoded once for all, and the models stay loaded."""
    for encoder, content in zip(encoders, weights, strict=True):
        if encoder.key not in resident:
            resident[encoder.key] = Embedder(encoder, bytes(content), pick_device())
            trim_memory()
    embeddings: dict[str, list[np.ndarray]] = {encoder.key: [] for encoder in encoders}
    for side in {encoder.side for encoder in encoders}:
        models = {encoder.key: resident[encoder.key] for encoder in encoders if encoder.side == side}
        for pixels in _batches(pictures, side, max(model.batch for model in models.values())):
            for key, model in models.items():
                embeddings[key].append(model(pixels))
    return Record({key: np.concatenate(parts) for key, parts in embeddings.items()})


def _batches(pictures: Sequence[bytes], side: int, size: int) -> Iterator[np.ndarray]:
    """Threads decode ahead, while the models work on the batch before."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        decoded = pool.map(lambda content: square(decode(content, side), side), pictures)
        while batch := list(islice(decoded, size)):
            yield np.stack(batch)
