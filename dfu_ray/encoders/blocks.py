"""Reaching into a timm model at the ends of its blocks: a transformer's blocks, or a convolutional network's stages."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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


def outputs_up_to(model: nn.Module, block: nn.Module, run: Callable[[], object]) -> dict[nn.Module, Any]:
    """What each module gives that runs once in `run`, and has ended when `block` does."""
    calls: list[tuple[nn.Module, Any]] = []
    with ExitStack() as stack:
        for module in model.modules():
            stack.enter_context(module.register_forward_hook(lambda one, inputs, output: calls.append((one, output))))
        run()
    modules = [module for module, _ in calls]
    return {one: output for one, output in calls[: modules.index(block) + 1] if modules.count(one) == 1}


@contextmanager
def skipping(outputs: dict[nn.Module, Any]) -> Iterator[None]:
    """Meanwhile these modules compute nothing, and give these outputs."""
    try:
        for module, output in outputs.items():
            vars(module)["forward"] = lambda *inputs, given=output, **options: given
        yield
    finally:
        for module in outputs:
            vars(module).pop("forward", None)
