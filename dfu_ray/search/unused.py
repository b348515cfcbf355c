"""Finding a setting that nothing would use. A fixed recipe is a space with one choice for each setting."""

from collections.abc import Callable, Iterator
from typing import Any

from dfu_ray.errors import InputError, unknown
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.registry import registered_name
from dfu_ray.search.space import allows, choices_of, estimators_of, in_drawing_order
from dfu_ray.spec import Range, Space, values_of

Need = tuple[str, Callable[[Any], bool], str]
_CURVED: Need = ("kernel", lambda kernel: kernel != "linear", "a kernel other than linear")
#: For a setting of one of our estimators: another of its settings, what that must be, and the same in words.
_NEEDS: dict[str, list[Need]] = {
    "ckb.temperature": [("pooling", "logmeanexp".__eq__, 'ckb.pooling = "logmeanexp"')],
    "ckb.width": [("projection", bool, "ckb.projection = true")],
    "svm.degree": [("kernel", "poly".__eq__, 'svm.kernel = "poly"')],
    "svm.gamma": [_CURVED],
    "svm.relative_gamma": [_CURVED, ("gamma", lambda gamma: gamma is None, "svm.gamma left out")],
}
_NEEDS |= {name.replace("svm.", "ordinal."): needs for name, needs in _NEEDS.items() if name.startswith("svm.")}


def _lacks(name: str, space: Space, catalogue: Catalogue) -> Iterator[str]:
    """What the setting needs, and can never have."""
    selectors = choices_of(space, "selector")
    if name.startswith("finetune_") and not any(choices_of(space, "finetune")):
        yield "finetune above 0"
    if name in ("threshold", "top_k") and not any(map(catalogue.ranks, selectors)):
        yield "one of our selectors"
    if (
        name == "threshold"
        and all(choices_of(space, "top_k"))
        and "correlation" not in selectors
        and not getattr(space["top_k"], "when", None)
    ):
        yield "top_k left out"
    owner, _, setting = name.rpartition(".")
    if owner and owner not in estimators_of(choices_of(space, "head"), selectors):
        yield f"{owner} as the head or the selector"
    elif owner:
        prototype = catalogue.prototype(owner)
        for other, fits, wanted in _NEEDS.get(f"{registered_name(prototype)}.{setting}", ()):
            item = space.get(f"{owner}.{other}", getattr(prototype, other))
            if not getattr(item, "when", None) and not any(map(fits, values_of(item))):
                yield wanted
    order = in_drawing_order(space)
    for other, value in space[name].when.items() if isinstance(space[name], Range) else ():
        if other not in space:
            raise unknown(f"setting in the `when` of {name}:", other, space)
        if not allows(space[other], value) or order.index(other) >= order.index(name):
            yield f"{other} above it, and able to be {value!r}"


def refuse_unused(space: Space, catalogue: Catalogue, where: str) -> None:
    for name in space:
        for wanted in _lacks(name, space, catalogue):
            raise InputError(f"Nothing would use the setting {name} in {where}: it needs {wanted}. Mend or remove it.")
