"""From a timm encoder's name to its weights, before any work starts."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from dfu_ray.encoders.building import has_tokens, is_resizable
from dfu_ray.encoders.hub import download
from dfu_ray.encoders.names import HUB, TimmName
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import SIDE, ImageEncoder, WeightsUnavailable
from dfu_ray.errors import InputError, unknown
from dfu_ray.store.files import file_digest


def _published(model: str) -> timm.models.PretrainedCfg:
    try:
        config = timm.models.get_pretrained_cfg(model) if timm.is_model(model) else None
    except RuntimeError:
        config = None
    if config is None:
        raise unknown("encoder", model, timm.list_pretrained() if "." in model else timm.list_models())
    return config


def _from_hub(model: str) -> tuple[str, timm.models.PretrainedCfg, dict[str, Any]]:
    repository = model.removeprefix(HUB)
    try:
        config = json.loads(download(model, repository, ["config.json"]).read_bytes())
        own, architecture = config.get("pretrained_cfg", config), config["architecture"]
    except KeyError, json.JSONDecodeError:
        raise InputError(f"{model} is not a timm model. Wrap it in a function, and give that as the encoder.") from None
    arguments = config.get("model_args") or {}
    known = {name: own[name] for name in ("mean", "std", "input_size", "fixed_input_size", "license") if own.get(name)}
    return (
        architecture,
        replace(_published(architecture), **known, hf_hub_id=repository, hf_hub_filename=None),
        arguments,
    )


def configuration(name: TimmName) -> tuple[str, timm.models.PretrainedCfg, dict[str, Any]]:
    """The architecture, its input and weights, and any arguments that it is built with."""
    found = _from_hub(name.model) if name.model.startswith(HUB) else (name.model, _published(name.model), {})
    if "deep" in name.options and not has_tokens(found[0]):
        raise InputError(
            f"The option :deep is for vision transformers such as ViT and DINOv2, and {name.model} is none."
        )
    return found


def _weights(name: TimmName, config: timm.models.PretrainedCfg) -> Path:
    if name.checkpoint and not name.checkpoint.is_file():
        raise WeightsUnavailable(f"There is no checkpoint {name.checkpoint}. Check the path after {name.model}=.")
    if not name.checkpoint and not config.hf_hub_id:
        raise WeightsUnavailable(f"timm publishes no weights for {name.model}. Give a checkpoint as {name.model}=PATH.")
    files = [config.hf_hub_filename] if config.hf_hub_filename else ["model.safetensors", "pytorch_model.bin"]
    return name.checkpoint or download(name.model, config.hf_hub_id, files, config.license)


def resolve(name: TimmName) -> ImageEncoder:
    model, config, arguments = configuration(name)
    file, native = _weights(name, config), config.input_size[-1]
    side = name.side or (native if config.fixed_input_size and not is_resizable(model) else SIDE)
    if config.fixed_input_size and (side != native or "img_size" in arguments):
        arguments = {} if is_resizable(model) and not arguments else arguments | {"img_size": side}
    inputs = side, tuple(config.mean), tuple(config.std)
    encoder = ImageEncoder(model, *inputs, file_digest(file), file, name.options, arguments, name.left_out)
    if name.left_out or name.checkpoint or name.side or name.model != model:
        try:
            embedder = Embedder(encoder, encoder.weights(), torch.device("cpu"), bfloat16=False)
            embedder.read(np.zeros((1, side, side, 3), np.uint8), [encoder.readout], exact=False)
        except (RuntimeError, AssertionError, TypeError) as error:
            raise InputError(f"{name.label()} does not run on pictures of {side} pixels: {error}") from None
    return encoder
