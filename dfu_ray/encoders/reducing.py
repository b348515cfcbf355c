"""Choosing an encoder's number format: the fastest whose embeddings stay close to those in float32.

It is tried on fixed photographs and never on the study's own, so no sample sways another's embedding.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from dfu_ray.data.images import square
from dfu_ray.encoders.building import has_tokens
from dfu_ray.encoders.int8 import Int8Network, output_of
from dfu_ray.encoders.names import FLOAT
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import ImageEncoder, Readout
from dfu_ray.hardware import pick_device
from dfu_ray.memory import free_memory
from dfu_ray.store.files import cache_folder, digest, file_digest, write_atomically
from dfu_ray.store.provenance import encoding_context
from dfu_ray.store.records import Record, Records

#: On the probes, so that other pictures stay above 0.99.
_LEAST_COSINE = 0.995
# ONNX holds a graph of up to 2 GB.
_MOST_BYTES = 1_800_000_000


def _probes(side: int) -> np.ndarray:
    """scikit-learn's two photographs: whole, and small parts of them, as blurred and as plain as a crop of skin."""
    from sklearn.datasets import load_sample_images

    photographs = [Image.fromarray(one) for one in load_sample_images().images]
    boxes = [(0, 0, 640, 427), (200, 200, 260, 250), (0, 0, 100, 100), (400, 20, 440, 60)]
    return np.stack([square(photograph.crop(box), side) for box in boxes for photograph in photographs])


def _least_cosine(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (one.reshape(len(one), -1).astype(float) for one in (first, second))
    return float(
        np.min((first * second).sum(1) / (np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-30))
    )


def _try_bfloat16(encoder: ImageEncoder, device: torch.device) -> dict[str, Any]:
    embedder, probes = Embedder(encoder, encoder.weights(), device, False), _probes(encoder.side)
    embedder.batch = len(probes)
    exact = embedder.read(probes, [encoder.readout])[encoder.readout]
    embedder.bfloat16 = True
    return {"cosine": _least_cosine(exact, embedder.read(probes, [encoder.readout])[encoder.readout])}


def _try_int8(encoder: ImageEncoder) -> dict[str, Any]:
    from dfu_ray.encoders.quantising import quantised

    embedder, probes = Embedder(encoder, encoder.weights(), torch.device("cpu"), False), _probes(encoder.side)
    whole = [Readout(), Readout(("deep",))]
    try:
        graph = quantised(embedder, [*whole, *(one._replace(by_patch=True) for one in whole)], probes)
        rounded = Int8Network(graph, torch.get_num_threads()).read(probes, whole)
    except MemoryError:
        raise
    except Exception:  # An architecture that ONNX cannot express fails in many ways, and stays in floating point.
        return {}
    exact, file = embedder.read(probes, whole, exact=False), cache_folder("encoders") / f"{_key(encoder)}.onnx"
    write_atomically(file, graph)
    return {"checksum": file_digest(file)} | {output_of(one): _least_cosine(exact[one], rounded[one]) for one in whole}


def _key(encoder: ImageEncoder) -> str:
    return digest(encoder.network_key, encoding_context())


def _in_int8(encoder: ImageEncoder, known: Records) -> ImageEncoder:
    key, file = _key(encoder), known.folder / f"{_key(encoder)}.onnx"
    found = known.get(key)
    if not found or (found.facts and not (file.is_file() and file_digest(file) == found.facts["checksum"])):
        known.put(key, found := Record(facts=_try_int8(encoder)))
        free_memory()
    if found.facts.get(output_of(encoder.readout), 0) < _LEAST_COSINE:
        return encoder
    return replace(encoder, number_format="int8", file=file, checksum=found.facts["checksum"])


def _in_bfloat16(encoder: ImageEncoder, known: Records, device: torch.device) -> ImageEncoder:
    if not (found := known.get(key := digest(encoder.key, device.type, encoding_context()))):
        known.put(key, found := Record(facts=_try_bfloat16(encoder, device)))
        free_memory()
    return replace(encoder, number_format="bfloat16") if found.facts["cosine"] >= _LEAST_COSINE else encoder


def reduced(encoder: ImageEncoder, precision: str) -> ImageEncoder:
    """For workers of this `hardware.precision`: a transformer on a CPU in int8; else in bfloat16, if they have it."""
    known, on_cpu = Records(cache_folder("encoders")), precision.startswith("cpu")
    if FLOAT in encoder.options:
        return encoder
    if on_cpu and has_tokens(encoder.model) and not encoder.left_out and encoder.file.stat().st_size < _MOST_BYTES:
        encoder = _in_int8(encoder, known)
    if encoder.number_format == "float32" and precision.endswith("bfloat16"):
        return _in_bfloat16(encoder, known, pick_device("cpu" if on_cpu else "auto"))
    return encoder
