"""Making a timm model from its weights, quickly and without copies to spare."""

import warnings
from typing import Any

import timm
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dfu_ray.encoders.weights import ImageEncoder, Weights, WeightsUnavailable

_DRAWING = {"kaiming_uniform_", "uniform_", "normal_", "erfinv_", "mul_", "add_", "clamp_"}


class _OnlyLoading(TorchFunctionMode):
    """Skips what takes timm longer than loading the weights: a random start, and deep copies of its configuration."""

    def __init__(self) -> None:
        super().__init__()
        #: The parameters that are neither drawn nor loaded.
        self.empty: set[nn.Parameter] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        target = args[0] if args else kwargs.get("tensor")
        if not isinstance(target, nn.Parameter):
            return target if name == "__deepcopy__" else function(*args, **kwargs)
        if name in _DRAWING:
            self.empty.add(target)
            return target
        if name == "copy_":
            self.empty.discard(target)
        return function(*args, **kwargs)


def is_resizable(model: str) -> bool:
    """Whether this architecture's position embeddings are resampled to our usual input size."""
    return timm.models.is_model_in_modules(model, ("vision_transformer", "deit"))


def has_tokens(model: str) -> bool:
    """Whether it is a plain vision transformer, whose blocks pass on a token for each patch."""
    return timm.models.is_model_in_modules(model, ("vision_transformer", "deit", "eva", "beit"))


def build(encoder: ImageEncoder, weights: Weights) -> Any:
    # A name with a source, or these arguments, would make timm fetch or read something else.
    arguments = encoder.arguments
    if not timm.is_model(encoder.model) or any(
        name.startswith(("pretrained", "checkpoint", "cache")) for name in arguments
    ):
        raise WeightsUnavailable(f"{encoder.model} is not an architecture that this version of timm can build.")
    settings = arguments | {"num_classes": 0} | ({"img_size": encoder.side} if is_resizable(encoder.model) else {})
    # A classifier is of no use here, and timm drops only one of the published shape.
    classifier = getattr(timm.models.get_pretrained_cfg(encoder.model), "classifier", None) or ()
    heads = tuple(f"{name}." for name in ([classifier] if isinstance(classifier, str) else classifier))
    names = [name for name in weights if not name.startswith(heads)]
    with warnings.catch_warnings(action="ignore"):  # The arrays may be read-only, and nothing writes to them.
        state = {name: torch.from_numpy(weights[name]) for name in names}
    try:
        with _OnlyLoading() as loading:
            model = timm.create_model(
                encoder.model, pretrained=True, pretrained_cfg_overlay={"state_dict": state}, **settings
            )
        # For some architectures timm lets a checkpoint lack weights.
        if missing := [name for name, parameter in model.named_parameters() if parameter in loading.empty]:
            raise KeyError(missing[0])
    except (RuntimeError, KeyError) as error:
        reason = " ".join(str(error).split())[:200]
        raise WeightsUnavailable(f"{encoder.file} does not hold weights for {encoder.model}: {reason}") from None
    model.pretrained_cfg.pop("state_dict", None)
    # timm has copied the weights. The matrices, which are nearly all of a transformer, go back to the shared memory.
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2 and name in state and torch.equal(parameter, state[name]):
            parameter.data = state[name]
    return model
