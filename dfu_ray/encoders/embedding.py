"""The job that embeds pictures. It loads torch only for a network that runs in torch."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Protocol

import numpy as np
from joblib import cpu_count

from dfu_ray.data.images import decode, square
from dfu_ray.encoders.weights import ImageEncoder, Readout, Weights
from dfu_ray.memory import resident, trim_memory
from dfu_ray.store.records import Record


class Network(Protocol):
    batch: int

    def read(self, pixels: np.ndarray, wanted: Collection[Readout], exact: bool = True) -> dict[Readout, np.ndarray]:
        """One pass over n x side x side x 3 bytes, read in each of the wanted ways."""


def _threads() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or cpu_count())


def load(encoder: ImageEncoder, weights: Weights) -> Network:
    if encoder.number_format == "int8":
        from dfu_ray.encoders.int8 import Int8Network

        return Int8Network(weights["graph"].tobytes(), _threads())
    from dfu_ray.encoders.network import Embedder
    from dfu_ray.hardware import has_bfloat16, pick_device

    device = pick_device()
    return Embedder(encoder, weights, device, encoder.number_format == "bfloat16" and has_bfloat16(device))


def views(network: Network, pixels: np.ndarray, wanted: Collection[Readout], exact: bool) -> dict[Readout, np.ndarray]:
    """With the option `turned`, the mean for the picture and for the picture upside down."""
    found = network.read(pixels, wanted, exact)
    if twice := [readout for readout in wanted if "turned" in readout.options]:
        for readout, other in network.read(pixels[:, ::-1, ::-1], twice, exact).items():
            found[readout] = (found[readout] + (other[:, ::-1] if readout.by_patch else other)) / 2
    return found


def embed(encoders: Sequence[ImageEncoder], pictures: Sequence[bytes], *weights: Weights, exact: bool = True) -> Record:
    """Each encoder's embeddings, under its key. A picture is decoded once for all, and the models stay loaded."""
    # The largest first, while there is most room for the copy that loading makes.
    for encoder, content in sorted(
        zip(encoders, weights, strict=True), key=lambda pair: -sum(one.size for one in pair[1].values())
    ):
        if encoder.network_key not in resident:
            resident[encoder.network_key] = load(encoder, content)
            trim_memory()
    embeddings: dict[str, list[np.ndarray]] = {encoder.key: [] for encoder in encoders}
    for side in {encoder.side for encoder in encoders}:
        wanted: dict[Network, dict[Readout, str]] = defaultdict(dict)
        for encoder in (one for one in encoders if one.side == side):
            wanted[resident[encoder.network_key]][encoder.readout] = encoder.key
        for pixels in _batches(pictures, side, max(network.batch for network in wanted)):
            for network, keys in wanted.items():
                for readout, values in views(network, pixels, keys, exact).items():
                    embeddings[keys[readout]].append(values)
    return Record({key: np.concatenate(parts) for key, parts in embeddings.items()})


def _batches(pictures: Sequence[bytes], side: int, size: int) -> Iterator[np.ndarray]:
    """Threads decode ahead, while the models work on the batch before."""
    with ThreadPoolExecutor(_threads()) as pool:
        decoded = pool.map(lambda content: square(decode(content, side), side), pictures)
        while batch := list(islice(decoded, size)):
            yield np.stack(batch)
