"""Finding an image encoder's weights, before any work starts."""

import argparse
import pickle
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError

from dfu_ray.encoders.blocks import block_before
from dfu_ray.encoders.names import Name, blocks_left_out
from dfu_ray.errors import InputError, unknown
from dfu_ray.jobs import Cargo
from dfu_ray.store.files import digest, file_digest

SIDE = 224
# Raise it when a change alters the embeddings, so that none is reused.
VERSION = 1
_PREFIXES = ("module.encoder_q.", "module.base_encoder.", "module.", "_orig_mod.")

Weights = dict[str, np.ndarray]


class WeightsUnavailable(InputError):
    """The encoder exists, but its weights cannot be had."""


@dataclass(frozen=True)
class ImageEncoder:
    """A timm architecture, its input and its weights: all that determines an embedding."""

    model: str
    side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    checksum: str
    file: Path
    options: tuple[str, ...] = ()

    @property
    def network_key(self) -> str:
        """Encoders that differ only in their options share one network, and its passes over a picture."""
        return digest(VERSION, self.model, self.side, self.mean, self.std, self.checksum)

    @property
    def key(self) -> str:
        return digest(self.network_key, self.options) if self.options else self.network_key

    def cargo(self) -> Cargo:
        return Cargo(self.weights, self.network_key)

    def weights(self) -> Weights:
        """As arrays, of which the workers on a node share one copy."""
        return {
            name: (tensor.float() if tensor.is_floating_point() else tensor).numpy()
            for name, tensor in _checkpoint_tensors(self.file).items()
        }


def _checkpoint_tensors(file: Path) -> dict[str, torch.Tensor]:
    try:
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        with torch.serialization.safe_globals([argparse.Namespace]):
            state = torch.load(file, map_location="cpu", weights_only=True)
        state = next((state[name] for name in ("state_dict", "model") if name in state), state)
        prefix = next((start for start in _PREFIXES if any(name.startswith(start) for name in state)), "")
        return {
            name.removeprefix(prefix): tensor.detach().contiguous()
            for name, tensor in state.items()
            if name.startswith(prefix)
        }
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        AttributeError,
        TypeError,
        KeyError,
        IndexError,
        SafetensorError,
    ):
        raise WeightsUnavailable(f"{file} is not a checkpoint of plain tensors. Save the model's state_dict.") from None


def _download(model: str, repository: str | None, filename: str) -> Path:
    remedy = f"Check the connection to huggingface.co, choose other --encoders, or give a file as {model}=PATH."
    if not repository:
        raise WeightsUnavailable(f"timm publishes no weights for {model}. Give a checkpoint as {model}=PATH.")
    # Weights that are already here need no connection.
    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        raise WeightsUnavailable(
            f"The weights of {model} cannot be downloaded ({type(error).__name__}). {remedy}"
        ) from None


def is_resizable(model: str) -> bool:
    """Whether timm can resample this architecture's position embeddings to another input size."""
    return timm.models.is_model_in_modules(model, ("vision_transformer", "deit"))


def check_name(name: str) -> timm.models.PretrainedCfg:
    model = Name.of(name).model
    try:
        config = timm.models.get_pretrained_cfg(model) if timm.is_model(model) else None
    except RuntimeError:
        config = None
    if config is None:
        raise unknown("encoder", model, timm.list_pretrained() if "." in model else timm.list_models())
    if "deep" in Name.of(name).options and not is_resizable(model):
        raise InputError(f"The option :deep is for ViT, DINOv2 and DeiT models, and {model} is none of those.")
    return config


def resolve(name: str) -> ImageEncoder:
    """The encoder for a timm name, with any options and checkpoint."""
    config = check_name(name)
    model, options, checkpoint = astuple(Name.of(name))
    if checkpoint:
        file = Path(checkpoint).expanduser().absolute()
        if not file.is_file():
            raise WeightsUnavailable(f"There is no checkpoint {file}. Check the path after the = in {name}.")
    else:
        file = _download(model, config.hf_hub_id, config.hf_hub_filename or "model.safetensors")
    side = config.input_size[-1] if config.fixed_input_size and not is_resizable(model) else SIDE
    encoder = ImageEncoder(model, side, tuple(config.mean), tuple(config.std), file_digest(file), file, options)
    if (blocks := blocks_left_out(options)) or checkpoint:
        from dfu_ray.encoders.network import Embedder

        network = Embedder(encoder, encoder.weights(), torch.device("cpu")).model
        if blocks:
            block_before(network, blocks)
    return encoder
