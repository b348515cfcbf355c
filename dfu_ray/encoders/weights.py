"""A timm encoder with its weights."""

import argparse
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from safetensors import SafetensorError

from dfu_ray.errors import InputError
from dfu_ray.jobs import JobInput
from dfu_ray.store.files import digest

SIDE = 224
_PREFIXES = ("module.encoder_q.", "module.base_encoder.", "module.", "_orig_mod.")
_DAMAGED = (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, TypeError, LookupError, SafetensorError)

Weights = dict[str, np.ndarray]


class WeightsUnavailable(InputError):
    """The encoder exists, but its weights cannot be had."""


class Readout(NamedTuple):
    """What is taken from a pass of the network: its options, or the output before its last `left_out` blocks.

    That is n x tokens x width. `by_patch` gives n x patches x all those columns: the embedding as each patch has it.
    """

    options: tuple[str, ...] = ()
    left_out: int = 0
    by_patch: bool = False


@dataclass(frozen=True)
class ImageEncoder:
    """A timm architecture, its input and its weights."""

    model: str
    side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    checksum: str
    file: Path
    options: tuple[str, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    left_out: int = 0
    #: In int8, `file` is an ONNX graph.
    number_format: Literal["float32", "bfloat16", "int8"] = "float32"
    by_patch: bool = False

    @property
    def readout(self) -> Readout:
        return Readout(self.options, self.left_out, self.by_patch)

    @property
    def network_key(self) -> str:
        """Encoders that differ only in their readout share one network, and its passes over a picture."""
        return digest(self.model, self.side, self.mean, self.std, self.checksum, self.arguments, self.number_format)

    @property
    def key(self) -> str:
        return digest(self.network_key, self.readout)

    def job_input(self) -> JobInput:
        return JobInput(self.weights, self.network_key)

    def weights(self) -> Weights:
        """As arrays, of which the workers on a node share one copy."""
        if self.number_format == "int8":
            return {"graph": np.asarray(np.memmap(self.file, np.uint8, "r"))}
        try:
            tensors = _tensors(self.file).items()
            return {name: (one.float() if one.is_floating_point() else one).numpy() for name, one in tensors}
        except _DAMAGED:
            message = f"{self.file} is not a checkpoint of plain tensors. Save the model's state_dict."
            raise WeightsUnavailable(message) from None


def _tensors(file: Path) -> dict[str, Any]:
    # Imported here: studies of tables and their models know this module, and need no torch.
    import safetensors.torch
    import torch

    if file.suffix == ".safetensors":
        return safetensors.torch.load_file(file)
    with torch.serialization.safe_globals([argparse.Namespace]):
        state = torch.load(file, map_location="cpu", weights_only=True)
    state = next((state[name] for name in ("state_dict", "model") if name in state), state)
    prefix = next((start for start in _PREFIXES if any(name.startswith(start) for name in state)), "")
    return {
        name.removeprefix(prefix): one.detach().contiguous() for name, one in state.items() if name.startswith(prefix)
    }
