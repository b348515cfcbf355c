"""Running frozen timm models over pictures."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dfu_ray.encoders.blocks import at_output, block_before
from dfu_ray.encoders.building import build
from dfu_ray.encoders.names import DEEP_BLOCKS, FIRST_TOKEN
from dfu_ray.encoders.weights import ImageEncoder, Readout, Weights

# On a CPU, small batches stay in the cache and are the fastest.
_BATCH = {"cpu": 8, "cuda": 64}


def _flat(output: Tensor) -> Tensor:
    # A copy, since the next layer may work in place.
    return output.flatten(1)[:, None].clone()


def _keep(parts: list[Tensor], read: Callable[[Tensor], Tensor], output: Tensor) -> None:
    parts.append(read(output))


class Embedder:
    """One network on one device."""

    def __init__(self, encoder: ImageEncoder, weights: Weights, device: torch.device, bfloat16: bool) -> None:
        with torch.random.fork_rng([]):
            self.model = build(encoder, weights).eval().to(device, memory_format=torch.channels_last)
        self.device, self.bfloat16, self.batch = device, bfloat16, _BATCH.get(device.type, 8)
        self.mean, self.std = (255 * torch.tensor(v, device=device)[:, None, None] for v in (encoder.mean, encoder.std))

    def _features(self, pixels: Tensor) -> Tensor:
        return self.model.forward_features((pixels.to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std)

    def _pool(self, features: Tensor) -> Tensor:
        if getattr(self.model, "dist_token", None) is not None:
            # timm's pooled output would average the class token and the distillation token.
            return features[:, :2]
        return self.model.forward_head(features)[:, None]

    def pooled(self, pixels: Tensor) -> Tensor:
        """The model's own embedding: n x tokens x width."""
        return self._pool(self._features(pixels))

    def _pool_each_patch(self, features: Tensor) -> Tensor:
        """As if the whole picture were like that patch."""
        if features.ndim == 3:
            prefix = getattr(self.model, "num_prefix_tokens", 0)
            alone = features[:, prefix:].flatten(0, 1)[:, None].repeat(1, prefix + 1, 1)
        elif getattr(self.model, "output_fmt", "NCHW") == "NHWC":
            alone = features.flatten(0, 2)[:, None, None]
        else:
            alone = features.permute(0, 2, 3, 1).flatten(0, 2)[:, :, None, None]
        pooled = self._pool(alone).flatten(1)
        return pooled.reshape(len(features), -1, pooled.shape[1])

    def _class_and_mean(self, readout: Readout, tokens: Tensor) -> Tensor:
        """A model without a class token, such as SigLIP, gives its mean patch token alone."""
        tokens = self.model.norm(tokens).float()
        patches = tokens[:, self.model.num_prefix_tokens :]
        patches = patches if readout.by_patch else patches.mean(1, keepdim=True)
        first = self.model.cls_token is not None or FIRST_TOKEN in readout.options
        return torch.cat([*[tokens[:, :1].expand_as(patches)] * first, patches], dim=2)

    def one_pass(self, pixels: Tensor, wanted: Collection[Readout]) -> dict[Readout, Tensor]:
        seen: dict[Readout, list[Tensor]] = {readout: [] for readout in wanted}
        with ExitStack() as stack:
            for readout, parts in seen.items():
                if blocks := readout.left_out:
                    stack.enter_context(at_output(block_before(self.model, blocks), partial(_keep, parts, _flat)))
                for block in self.model.blocks[-DEEP_BLOCKS:] if "deep" in readout.options else ():
                    stack.enter_context(at_output(block, partial(_keep, parts, partial(self._class_and_mean, readout))))
            features = self._features(pixels)
        for readout, parts in seen.items():
            parts += [] if parts else [self._pool_each_patch(features) if readout.by_patch else self._pool(features)]
        return {readout: torch.stack(parts).float().mean(0) for readout, parts in seen.items()}

    def read(self, pixels: np.ndarray, wanted: Collection[Readout], exact: bool = True) -> dict[Readout, np.ndarray]:
        """One pass over n x side x side x 3 bytes, read in each of the wanted ways.

        Kernels differ by batch size, so every batch is filled up, and an embedding never depends on its companions.
        In float32 they would change only its last digit, which those who need it not `exact` may allow.
        """
        while True:
            blanks = -len(pixels) % self.batch if exact or self.bfloat16 else 0
            padded = np.concatenate([pixels, np.zeros((blanks, *pixels.shape[1:]), np.uint8)])
            try:
                with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                    parts = [self.one_pass(batch, wanted) for batch in torch.from_numpy(padded).split(self.batch)]
                return {one: torch.cat([part[one] for part in parts])[: len(pixels)].cpu().numpy() for one in wanted}
            except torch.OutOfMemoryError:
                if self.batch == 1:
                    raise
                self.batch //= 2
