"""Running frozen timm models over pictures."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from dfu_ray.data.images import decode, square
from dfu_ray.encoders.blocks import at_output, block_before
from dfu_ray.encoders.building import build
from dfu_ray.encoders.names import DEEP_BLOCKS, FIRST_TOKEN
from dfu_ray.encoders.weights import ImageEncoder, Readout, Weights
from dfu_ray.hardware import pick_device, resident, trim_memory
from dfu_ray.store.records import Record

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

    def pooled(self, pixels: Tensor) -> Tensor:
        """The model's own embedding: n x tokens x width."""
        x = (pixels.to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std
        if getattr(self.model, "dist_token", None) is not None:
            # timm's pooled output would average the class token and the distillation token.
            return self.model.forward_features(x)[:, :2]
        return self.model(x)[:, None]

    def _class_and_mean(self, readout: Readout, tokens: Tensor) -> Tensor:
        """A model without a class token, such as SigLIP, gives its mean patch token alone."""
        tokens = self.model.norm(tokens).float()
        first = self.model.cls_token is not None or FIRST_TOKEN in readout.options
        return torch.hstack([*[tokens[:, 0]] * first, tokens[:, self.model.num_prefix_tokens :].mean(1)])[:, None]

    def _pass(self, pixels: Tensor, wanted: Collection[Readout]) -> dict[Readout, Tensor]:
        """One pass of the network, read in each of the wanted ways."""
        seen: dict[Readout, list[Tensor]] = {readout: [] for readout in wanted}
        with ExitStack() as stack:
            for readout, parts in seen.items():
                if blocks := readout.left_out:
                    stack.enter_context(at_output(block_before(self.model, blocks), partial(_keep, parts, _flat)))
                for block in self.model.blocks[-DEEP_BLOCKS:] if "deep" in readout.options else ():
                    stack.enter_context(at_output(block, partial(_keep, parts, partial(self._class_and_mean, readout))))
            pooled = self.pooled(pixels)
        return {readout: torch.stack(parts or [pooled]).float().mean(0) for readout, parts in seen.items()}

    def _views(self, pixels: Tensor, wanted: Collection[Readout]) -> dict[Readout, Tensor]:
        found = self._pass(pixels, wanted)
        if twice := [readout for readout in wanted if "turned" in readout.options]:
            found |= {one: (found[one] + other) / 2 for one, other in self._pass(pixels.flip(1, 2), twice).items()}
        return found

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """n x tokens x width, from n x side x side x 3 bytes."""
        return self.read(pixels, [Readout()])[Readout()]

    def read(self, pixels: np.ndarray, wanted: Collection[Readout], exact: bool = True) -> dict[Readout, np.ndarray]:
        """The embeddings under each readout.

        Kernels differ by batch size, so every batch is filled up, and an embedding never depends on its companions.
        In float32 they would change only its last digit, which those who need it not `exact` may allow.
        """
        while True:
            blanks = -len(pixels) % self.batch if exact or self.bfloat16 else 0
            padded = np.concatenate([pixels, np.zeros((blanks, *pixels.shape[1:]), np.uint8)])
            try:
                with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                    parts = [self._views(batch, wanted) for batch in torch.from_numpy(padded).split(self.batch)]
                return {one: torch.cat([part[one] for part in parts])[: len(pixels)].cpu().numpy() for one in wanted}
            except torch.OutOfMemoryError:
                if self.batch == 1:
                    raise
                self.batch //= 2


def embed(
    encoders: Sequence[ImageEncoder],
    pictures: Sequence[bytes],
    *weights: Weights,
    bfloat16: bool = False,
    exact: bool = True,
) -> Record:
    """Each encoder's embeddings, under its key. A picture is decoded once for all, and the models stay loaded."""
    # The largest first, while there is most room for the copy that loading makes.
    for encoder, content in sorted(
        zip(encoders, weights, strict=True), key=lambda pair: -sum(one.size for one in pair[1].values())
    ):
        if (encoder.network_key, bfloat16) not in resident:
            resident[encoder.network_key, bfloat16] = Embedder(encoder, content, pick_device(), bfloat16)
            trim_memory()
    embeddings: dict[str, list[np.ndarray]] = {encoder.key: [] for encoder in encoders}
    for side in {encoder.side for encoder in encoders}:
        wanted: dict[Embedder, dict[Readout, str]] = defaultdict(dict)
        for encoder in (one for one in encoders if one.side == side):
            wanted[resident[encoder.network_key, bfloat16]][encoder.readout] = encoder.key
        for pixels in _batches(pictures, side, max(model.batch for model in wanted)):
            for model, keys in wanted.items():
                for readout, values in model.read(pixels, keys, exact).items():
                    embeddings[keys[readout]].append(values)
    return Record({key: np.concatenate(parts) for key, parts in embeddings.items()})


def _batches(pictures: Sequence[bytes], side: int, size: int) -> Iterator[np.ndarray]:
    """Threads decode ahead, while the models work on the batch before."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        decoded = pool.map(lambda content: square(decode(content, side), side), pictures)
        while batch := list(islice(decoded, size)):
            yield np.stack(batch)
