"""Reaching into a timm model at the ends of its blocks: a transformer's blocks, or a convolutional network's stages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from dfu_ray.errors import InputError


def block_before(model: Any, blocks: int) -> nn.Module:
    """The module whose output goes into the last `blocks`."""
    ends = [end["module"] for end in getattr(model, "feature_info", [])]
    if blocks >= len(ends):
        name = model.pretrained_cfg["architecture"]
        raise InputError(f"{name} allows at most {max(len(ends) - 1, 0)} of its last blocks here, not {blocks}.")
    return model.get_submodule(ends[-1 - blocks])


def parameters_after(model: nn.Module, block: nn.Module) -> list[nn.Parameter]:
    modules = list(model.modules())
    later = modules[modules.index(block) + len(list(block.modules())) :]
    return [parameter for module in later for parameter in module.parameters(recurse=False)]


@contextmanager
def at_output(block: nn.Module, visit: Callable[[Tensor], Tensor | None]) -> Iterator[None]:
    """Meanwhile `visit` sees the block's output, and replaces it if it returns a tensor."""
    with block.register_forward_hook(lambda module, inputs, output: visit(output)):
        yield
